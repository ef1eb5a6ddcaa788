// await.js PROFILER prints the thread's CPU nanoseconds for one `await` under labels.
import {PROFILERS} from './profilers.js';

const COUNT = 2e6;
const withLabels = PROFILERS[process.argv[2]](10_000, 60_000);

async function measureAwait() {
  const start = process.threadCpuUsage();
  for (let i = 0; i < COUNT; i++) await null;
  const {user, system} = process.threadCpuUsage(start);
  return ((user + system) * 1000) / COUNT;
}

await withLabels({route: '/warm-up'}, measureAwait);
console.log(await withLabels({route: '/cart'}, measureAwait));
