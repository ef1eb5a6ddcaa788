// Adds and removes SIGPROF listeners, and prints how many signals they got.
const {spin} = require('./work.cjs');

const whileListening = () => spin(200);
const afterRemoval = () => spin(200);
const timer = setInterval(() => {}, 1e6);
let signalCount = 0;

function onSignal() {
  if (signalCount++) return;
  setImmediate(() => {
    process.off('SIGPROF', onSignal);
    for (let i = 0; i < 1000; i++) process.on('SIGPROF', onSignal).off('SIGPROF', onSignal);
    afterRemoval();
    clearInterval(timer);
    console.log(signalCount);
  });
}

process.on('SIGPROF', onSignal);
whileListening();
process.kill(process.pid, 'SIGPROF');
