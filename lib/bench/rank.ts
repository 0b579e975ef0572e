// The program that `hawser bench` starts as each rank. Its one argument is the options, as JSON.
import { runBenchmark } from './run.js';

process.exitCode = await runBenchmark(JSON.parse(process.argv[2]));
