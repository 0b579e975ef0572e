import fc from 'fast-check';
import t from 'tap';
import { findCauses } from '../../dist/lib/diagnostics/causes.js';
import { ANY_SOURCE, ANY_TAG } from '../../dist/lib/pml/pml.js';

const entry = (kind, peer, more) => ({
  ...{ kind, peer, context: 0, label: 'world', tag: 0, length: 8, signature: 0, matched: false, count: 1 },
  ...more,
});
const inCall = (collective, peer, more) => entry('recv', peer, { collective, context: 1, ...more });
const causesOf = (...ranks) =>
  findCauses(
    ranks.map((view, rank) => ({ rank, state: 'waiting', pending: [], unexpected: [], cutOff: [], ...view })),
  );

t.test('a wrong source, and a wrong communicator', async (t) => {
  const waiter = (message) => ({ pending: [entry('recv', 1)], unexpected: [message] });
  const idle = { state: 'idle' };
  t.match(causesOf(waiter(entry('message', 2)), idle, idle)[0], /^Wrong source: .* came from rank 2/);
  const elsewhere = entry('message', 1, { context: 2, label: 'world.dup' });
  t.match(causesOf(waiter(elsewhere), idle)[0], /^Wrong communicator: .* on world, .* on world\.dup/);
});

t.test('another tag is no mistake while its sender is busy', async (t) => {
  const waiter = { pending: [entry('recv', 1)], unexpected: [entry('message', 1, { tag: 3 })] };
  t.strictSame(causesOf(waiter, { state: 'moving' }), []);
  t.match(causesOf(waiter, { state: 'computing' }), [/^Rank 1 holds up rank 0/]);
});

t.test('ranks in different collectives', async (t) => {
  const [cause] = causesOf(
    { pending: [inCall('bcast', 1, { signature: 3 })] },
    { pending: [inCall('gather', 0, { signature: 10 })] },
  );
  t.match(cause, /^Mismatched collective: call 1 on world is bcast on rank 0 and gather on rank 1/);
});

t.test('a rank held up in an earlier collective is not blamed for a later one', async (t) => {
  const causes = causesOf(
    { pending: [inCall('bcast', 1, { tag: 1 })] },
    { pending: [inCall('gather', 2)] },
    { state: 'idle' },
  );
  t.strictSame(
    causes.filter((cause) => cause.startsWith('Missing')),
    ['Missing collective call: gather (collective call 1 on world) was called by rank 1, but not by rank 2.'],
  );
});

t.test('a message held up by its rails is no deadlock', async (t) => {
  const causes = causesOf(
    { pending: [entry('send', 1)], cutOff: [{ peer: 1, reason: 'tcp eth0: timed out' }] },
    { pending: [entry('recv', 0, { tag: ANY_TAG })] },
  );
  t.strictSame(causes, ['Network: every rail from rank 0 to rank 1 is down (tcp eth0: timed out).']);
});

t.test('ranks that all wait for anyone', async (t) => {
  const waiter = { pending: [entry('recv', ANY_SOURCE)] };
  t.strictSame(causesOf(waiter, waiter), ['No rank is sending what ranks 0-1 asked for.']);
});

t.test('a cycle of 50,000 ranks is found, and shortened', async (t) => {
  const size = 50_000;
  const ring = Array.from({ length: size }, (_, rank) => ({ pending: [entry('recv', (rank + 1) % size)] }));
  const [cause] = findCauses(
    ring.map((view, rank) => ({ rank, state: 'waiting', unexpected: [], cutOff: [], ...view })),
  );
  t.match(cause, /0 -> 1 .* 7 -> \.\.\. -> 49993 .* 49999 -> 0\./);
});

t.test('a deadlock is reported exactly when the waits have a cycle, and each one is real', async (t) => {
  const graphs = fc
    .integer({ min: 1, max: 7 })
    .chain((size) =>
      fc.array(fc.array(fc.nat(size - 1), { maxLength: 3 }), { minLength: size, maxLength: size }),
    );
  const holds = (waits) => {
    let left = new Set(waits.keys());
    for (let round = 0; round < waits.length; round++) {
      left = new Set([...left].filter((rank) => waits[rank].some((peer) => left.has(peer))));
    }
    const cycles = causesOf(...waits.map((peers) => ({ pending: peers.map((peer) => entry('recv', peer)) })))
      .filter((cause) => cause.startsWith('Deadlock'))
      .map((cause) => cause.match(/\d+/g).map(Number));
    const real = (cycle) => cycle.slice(1).every((peer, index) => waits[cycle[index]].includes(peer));
    return cycles.length > 0 === left.size > 0 && cycles.every(real);
  };
  t.doesNotThrow(() => fc.assert(fc.property(graphs, holds), { seed: 1, numRuns: 2000 }));
});
