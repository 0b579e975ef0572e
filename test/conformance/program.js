// The kit's job, with more cases, as a plain program that any launcher or guest can run: two ranks, or one for self.
//   hawser run -n 2 --btl NAME test/conformance/program.js [--small]
// Each rank prints one line of JSON: the cases that it passed, and its counters. A failure ends the job.
import { finalize, init } from 'hawser';
import checkMessages from '../../dist/lib/conformance/messages/program.js';
import { cases } from './cases.js';

const { passed, stats } = await checkMessages(await init(), process.argv.includes('--small'), cases);
console.log(JSON.stringify({ passed, stats }));
await finalize();
