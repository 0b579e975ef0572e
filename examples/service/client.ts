// Has server.ts sort random numbers.
//   SECRET=... node --import hawser/register examples/service/client.ts [--host HOST] [--port 7000] [--count 1000000]
import { parseArgs } from 'node:util';
import { connect, stats } from 'hawser';
import { wholeNumber } from '../support/options.js';

const SERVER = 0;

const { values: flags } = parseArgs({
  options: {
    host: { type: 'string', default: 'localhost' },
    port: { type: 'string', default: '7000' },
    count: { type: 'string', default: '1000000' },
  },
});
const numbers = new Float64Array(wholeNumber('count', flags.count, 1)).map(Math.random);
const sorted = new Float64Array(numbers.length);

const port = wholeNumber('port', flags.port, 1);
const server = await connect({ secret: process.env.SECRET!, host: flags.host, port });
await server.sendrecv(numbers, SERVER, sorted, SERVER);
const rails = stats(server).rails.filter(({ bytesSent }) => bytesSent > 0);
server.free();

if (!numbers.sort().every((number, index) => number === sorted[index])) throw new Error('the order is wrong');
console.log(
  `client: ${sorted.length} numbers came back sorted, by ${rails.map(({ btl }) => btl).join(' and ')}`,
);
