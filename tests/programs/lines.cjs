// Spends about 25% of its time on line 4, and 75% on line 5.
function compute(count) {
  let sum = 1;
  for (let i = 0; i < count; i++) sum = (sum * 1.1 + i) % 7919;
  for (let i = 0; i < 3 * count; i++) sum = (sum * 1.1 + i) % 7919;
  return sum;
}

for (let round = 0; round < 20; round++) globalThis.result = compute(2e5);
