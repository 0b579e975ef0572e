// Connections whose two ends are both in this process, with their verbs rails laid open.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { VerbsRail } from '../../../../dist/btl/verbs/rail.js';
import { connect, listen } from '../../../../dist/lib/index.js';
import { checkPattern, pattern } from '../../../support/pattern.js';
import { spyOn } from './common.js';

const PATIENCE_MS = 100_000;
const secret = 'a secret of the tests';

export async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !condition(); await sleep(5))
    assert(Date.now() < deadline, `never came true: ${condition}`);
}

/** Passes a message, and checks every byte. */
export async function pass(from, to, length) {
  const into = new Uint8Array(length);
  await Promise.all([from.send(pattern(length, length), to.rank), to.recv(into, from.rank)]);
  checkPattern(into, length);
}

/** Whether a put or get that goes round the layers above succeeds. */
export async function reaches(rail, kind, key, bytes) {
  let verdict;
  const start = () => rail[kind]({ bytes, offset: 0, length: bytes.length }, key, 0, (ok) => (verdict = ok));
  await until(() => rail.connection !== undefined && start());
  await until(() => verdict !== undefined);
  return verdict;
}

export class Pair {
  static async open() {
    const rails = spyOn(VerbsRail.prototype, 'openConnection', function () {
      return this;
    });
    const listener = await listen({ secret });
    const pair = new Pair();
    pair.caller = await connect({ secret, host: '127.0.0.1', port: listener.port, timeoutMs: PATIENCE_MS });
    pair.served = (await listener[Symbol.asyncIterator]().next()).value;
    pair.listener = listener;
    await pair.greet();
    rails.stop();
    const own = rails.calls.filter(({ context }) => context.guarded);
    [pair.callerRail, pair.servedRail] = [0, 1].map((peer) => own.findLast((rail) => rail.peer === peer));
    return pair;
  }

  async greet(length = 8) {
    await pass(this.caller, this.served, length);
    await pass(this.served, this.caller, length);
  }

  async close() {
    this.caller.free();
    this.served.free();
    await this.listener.close();
    await until(() => [this.callerRail, this.servedRail].every((rail) => rail?.closed ?? true));
  }
}

export async function withPairs(count, body) {
  const pairs = [];
  while (pairs.length < count) pairs.push(await Pair.open());
  const findings = await body(...pairs);
  for (const pair of pairs) await pair.close();
  return findings;
}
