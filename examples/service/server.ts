// A service that sorts arrays for any number of clients, with no launcher. It runs until it is interrupted.
//   SECRET=... node --import hawser/register examples/service/server.ts [--host 0.0.0.0] [--port 7000]
import { parseArgs } from 'node:util';
import { type Communicator, HawserError, listen } from 'hawser';
import { wholeNumber } from '../support/options.js';

const CLIENT = 1;
const MOST_BYTES = 2 ** 28;

async function serve(client: Communicator): Promise<void> {
  try {
    // The client chooses the length, so look before taking the message.
    while ((await client.probe(CLIENT)).bytes <= MOST_BYTES) {
      const { array } = await client.recvArray(Float64Array, CLIENT);
      await client.send(array.sort(), CLIENT);
    }
  } catch (error) {
    if (!(error instanceof HawserError)) throw error;
    if (error.code !== 'HAWSER_PEER_LEFT') console.error(error.message);
  } finally {
    client.free();
  }
}

const { values: flags } = parseArgs({
  options: { host: { type: 'string' }, port: { type: 'string', default: '7000' } },
});
const port = wholeNumber('port', flags.port, 0);
const listener = await listen({ secret: process.env.SECRET!, host: flags.host, port });
console.log(`server: listening on port ${listener.port}`);
for await (const client of listener) void serve(client);
