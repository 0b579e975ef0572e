// A client of server.js: PORT CONNECTIONS [HOST]. It has arrays echoed on all its connections until its input ends.
import assert from 'node:assert';
import { connect, stats } from 'hawser';
import { numbers, same } from '../arrays.js';

const [port, count, host = '127.0.0.1'] = process.argv.slice(2);
console.log('calling');
const servers = await Promise.all(
  Array.from({ length: Number(count) }, () => connect({ secret: process.env.SECRET, host, port })),
);
let running = true;
let rounds = 0;
process.stdin.on('end', () => (running = false));
process.stdin.on('data', () => console.log(JSON.stringify({ rounds, ...stats(servers[0]) })));
console.log('connected');

await Promise.all(
  servers.map(async (server) => {
    const arrays = [1, 3000, 200_000].map((length) => numbers(length));
    for (let round = 0; running; round++, rounds++) {
      const data = arrays[round % arrays.length].fill(round, 0, 1);
      await server.send(data, 0);
      assert(same((await server.recvArray(Int32Array)).array, data));
    }
  }),
);
