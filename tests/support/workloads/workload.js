// Usage: node workload.js ITERATIONS PARSE_STEPS RENDER_STEPS. See ../profilers.js.
function parse(state, steps) {
  for (let i = 0; i < steps; i++) state = (Math.imul(state ^ (state >>> 7), 31) + 1) | 0;
  return state + 1;
}

function render(state, steps) {
  for (let i = 0; i < steps; i++) state = (Math.imul(state ^ (state >>> 7), 31) + 1) | 0;
  return state + 2;
}

const [iterations, parseSteps, renderSteps] = process.argv.slice(2).map(Number);
let state = 1;
for (let i = 0; i < iterations; i++) state = render(parse(state, parseSteps), renderSteps);
console.log(state);
