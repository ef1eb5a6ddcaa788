// Compiles and runs new functions under new labels, until it is killed.
const {withLabels} = require(process.argv[2]);

let count = 0;
setInterval(() => {
  const body = `return function generated${count}(n) { let sum = 0; while (n--) sum += n % ${++count}; return sum; }`;
  withLabels({count}, new Function(body)(), 2000);
  if (count % 200 === 0) globalThis.gc();
}, 0);
