// service.js PROFILER MICROS serves labelled requests, and prints its port.
import {startServer} from '../../workloads/server.js';
import {PROFILERS} from './profilers.js';

const withLabels = PROFILERS[process.argv[2]](Number(process.argv[3]), 2000);
console.log((await startServer(withLabels)).address().port);
