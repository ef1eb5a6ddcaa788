// A small program with something to find: most of its time goes to one needless sort.
/** @typedef {{customer: string, cents: number}} Order */

/** @param {number} count @returns {Order[]} */
function loadOrders(count) {
  return JSON.parse(
    JSON.stringify(
      Array.from({length: count}, (_, i) => ({
        customer: `customer ${i % 997}`,
        cents: (i * 7919) % 10007,
      })),
    ),
  );
}

/** @param {Order[]} orders */
function largestOrder(orders) {
  return [...orders].sort((a, b) => b.cents - a.cents)[0];
}

/** @param {Order[]} orders */
function totalsByCustomer(orders) {
  const totals = new Map();
  for (const {customer, cents} of orders) totals.set(customer, (totals.get(customer) ?? 0) + cents);
  return totals;
}

const orders = loadOrders(100_000);
const reports = Array.from({length: 30}, () => [largestOrder(orders), totalsByCustomer(orders)]);
console.log(`made ${reports.length} reports on ${orders.length} orders`);
