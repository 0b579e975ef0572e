// Two programs with no launcher. With no argument it echoes for one caller. Given HOST and PORT it calls, and cuts its own RoCE midway.
import assert from 'node:assert/strict';
import { ANY_TAG, connect, listen, stats } from 'hawser';
import { cut } from '../../../osc/verbs/faults.js';
import { checkPattern, fillPattern } from '../../../support/pattern.js';
import { runChecks } from './common.js';

const secret = 'a secret of the tests';
const [host, port] = process.argv.splice(2);
const buffer = new Uint8Array(300_000);
const [ECHO, END] = [0, 1];

async function serve() {
  const listener = await listen({ secret, host: '0.0.0.0' });
  console.log(listener.port);
  for await (const comm of listener) {
    while ((await comm.recv(buffer, 1, ANY_TAG)).tag === ECHO) await comm.send(buffer, 1);
    comm.free();
    break;
  }
  await listener.close();
}

async function call() {
  const comm = await connect({ secret, host, port: Number(port), timeoutMs: 100_000 });
  const received = (name) =>
    stats(comm).rails.reduce((sum, { btl, bytesReceived }) => sum + (btl === name ? bytesReceived : 0), 0);
  let id = 0;
  /** Runs `midway` once the server has the message, and before the echo is fetched. */
  const echo = async (midway) => {
    await comm.send(fillPattern(buffer, ++id), 0, ECHO);
    await comm.probe(0);
    midway?.();
    await comm.recv(buffer.fill(0), 0);
    checkPattern(buffer, id);
  };
  await runChecks({
    async 'data moves by RDMA'() {
      for (; stats(comm).gets < 4 || received('verbs') < 4 * buffer.length; await echo())
        assert(id < 50, JSON.stringify(stats(comm)));
      return { bytes: received('verbs') };
    },

    async 'and finishes on tcp when RoCE is cut'() {
      const before = received('tcp');
      let mend;
      await echo(() => (mend = cut()));
      await echo();
      assert(
        stats(comm).failovers > 0 && received('tcp') - before >= 2 * buffer.length,
        JSON.stringify(stats(comm)),
      );
      await comm.send(new Uint8Array(0), 0, END);
      comm.free();
      mend();
    },
  });
}

await (host === undefined ? serve() : call());
