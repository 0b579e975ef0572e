// A peer's frames are never trusted, even with a good checksum.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { Random } from '../../../dist/btl/faults/random.js';
import { HawserError } from '../../../dist/lib/base/errors.js';
import { Receiver } from '../../../dist/lib/pml/dr/receiver.js';
import { PartTable, tableBytes } from '../../../dist/lib/pml/part-table.js';
import { GuardedBuffer } from '../../sim/buffers.js';
import { smRail, tcpRail, verbsRail } from '../../sim/rails.js';
import { Simulation } from '../../sim/simulation.js';
import { KINDS, seal, Word } from '../../sim/wire.js';

const seed = Number(process.env.HAWSER_FUZZ_SEED ?? 1);
const numRuns = Number(process.env.HAWSER_FUZZ_RUNS ?? 600);
const LENGTHS = [0, 100, 3000, 20_000];
const RAILS = [
  [smRail({ connectMs: 0 })],
  [tcpRail({ connectMs: 0 }), tcpRail({ connectMs: 0, device: 'eth1' })],
  [verbsRail({ connectMs: 0 }), tcpRail()],
];

const word = fc.oneof(
  fc.integer({ min: -2, max: 12 }),
  fc.constantFrom(63, 64, 512, 2048, 2999, 3000, 4095, 4096, 20_000, 2 ** 21, 2 ** 31 - 1, -(2 ** 31)),
  fc.integer(),
);
const wordsAsBytes = fc
  .array(word, { maxLength: 12 })
  .map((words) => new Uint8Array(Int32Array.from(words).buffer));
const payloads = fc.oneof(
  wordsAsBytes,
  fc.uint8Array({ maxLength: 48 }),
  fc.nat(2048).map((length) => new Uint8Array(length)),
);
const kindWord = fc
  .tuple(
    fc.nat(KINDS.length),
    fc.nat(127),
    fc.constantFrom(0, 0, 0, 1, 63, 255),
    fc.constantFrom(0, 0, 0, 1, 63, 255),
  )
  .map(([kind, flags, index, count]) => kind | (flags << 8) | (index << 16) | (count << 24));

/** Changes to the frame with this place in the traffic. With `forged`, a changed copy goes ahead of it instead. */
const attack = fc.record({
  at: fc.nat(50),
  forged: fc.boolean(),
  kind: fc.option(kindWord, { nil: undefined, freq: 2 }),
  words: fc.array(fc.tuple(fc.integer({ min: Word.Vfrag, max: HEADER_WORDS - 1 }), word, fc.boolean()), {
    maxLength: 8,
  }),
  payload: fc.option(payloads, { nil: undefined, freq: 2 }),
});

function alter(frame, { kind, words, payload }) {
  frame.header[Word.Kind] = kind ?? frame.header[Word.Kind];
  for (const [index, value, relative] of words)
    frame.header[index] = value + (relative ? frame.header[index] : 0);
  frame.payload = payload?.slice() ?? frame.payload;
  seal(frame);
  return frame;
}

/** Both ranks send and receive in every way. Any operation may fail or hang, but only with Hawser's own error. */
async function exchange(comm, self, buffers) {
  const other = 1 - comm.rank;
  const random = new Random(buffers.length);
  const tolerate = (error) =>
    error instanceof HawserError || buffers.push({ assertUntouched: () => assert.fail(error) });
  for (const [tag, length] of LENGTHS.entries()) {
    const [data, into] = [new GuardedBuffer(random, length), new GuardedBuffer(random, length)];
    buffers.push(data, into);
    comm.send(data.data, other, tag, { mode: tag === 1 ? 'synchronous' : 'standard' }).catch(tolerate);
    const receiving = self.holding(() => comm.recv(into.data, other, tag));
    into.pending = true;
    receiving.catch(tolerate).then(() => {
      into.take();
      into.pending = false;
    });
  }
  await self.sleep(700);
}

t.test('altered and forged frames cause no crash, stray write or runaway', async (t) => {
  const seen = { malformed: 0, attacks: 0 };
  const property = fc.asyncProperty(
    fc.nat(RAILS.length - 1),
    fc.array(attack, { minLength: 1, maxLength: 12 }),
    async (rails, attacks) => {
      const sim = new Simulation({ size: 2, rails: RAILS[rails], limitMs: 1000 });
      let frames = 0;
      sim.network.onFrame = (frame) => {
        assert(frames < 10_000, 'the traffic runs away');
        for (const each of attacks.filter(({ at }) => at === frames)) {
          seen.attacks++;
          if (!each.forged) alter(frame, each);
          else
            frame.rail.inject(alter({ header: frame.header.slice(), payload: frame.payload.slice() }, each));
        }
        frames++;
      };
      const buffers = [];
      await sim
        .run((comm, self) => exchange(comm, self, buffers))
        .catch((error) => {
          // An altered context may be a collective's.
          if (!/^the job (is deadlocked|has not finished)|the ranks disagreed/.test(error.message))
            throw error;
        });
      for (const buffer of buffers) {
        if (buffer.pending) buffer.take();
        buffer.assertUntouched();
      }
      seen.malformed += sim.total('malformed');
    },
  );
  await fc.assert(property, { seed, numRuns });
  t.ok(seen.attacks > numRuns && seen.malformed > numRuns / 10, JSON.stringify(seen));
});

t.test('an envelope that claims terabytes allocates nothing, and fails the receive', async (t) => {
  for (const [receive, code] of [
    [(comm) => comm.recv(new Uint8Array(8)), 'HAWSER_TRUNCATED'],
    [(comm) => comm.recvValue(), 'HAWSER_SYSTEM'],
  ]) {
    const sim = new Simulation({ size: 2, rails: [tcpRail()], credit: 0 });
    sim.network.onFrame = (frame) => {
      if (KINDS[frame.header[Word.Kind] & 0xff] !== 'Rts') return;
      alter(frame, { words: [], payload: new Uint8Array(Int32Array.of(1, 0, 2 ** 12).buffer) });
    };
    const send = (comm) =>
      code === 'HAWSER_SYSTEM' ? comm.sendValue(1, 1) : comm.send(new Uint8Array(8), 1);
    await t.rejects(
      sim.run((comm) => (comm.rank === 0 ? send(comm) : receive(comm))),
      { code },
    );
  }
});

t.test('a table of parts is refused, or is exactly what its bytes say', async (t) => {
  const table = new PartTable();
  let accepted = 0;
  const property = fc.property(payloads, (payload) => {
    const lengths = table.read(payload, 0, payload.length);
    if (lengths === undefined || !lengths.every(Number.isSafeInteger)) return;
    accepted++;
    const written = new Uint8Array(tableBytes(lengths.length));
    table.write(lengths, written);
    assert.deepEqual(written, payload.slice(0, written.length));
  });
  fc.assert(property, { seed, numRuns: 10 * numRuns });
  t.ok(accepted > 0);
});

t.test(
  'a receiver takes each fragment once, whatever numbers it is given, and its report fits a frame',
  async (t) => {
    const fragment = fc.tuple(
      fc.oneof(fc.nat(3), fc.nat(5000), word),
      fc.nat(3),
      fc.constantFrom(1, 1, 2, 3, 64, 65, 256),
    );
    const DUPLICATE = 2;
    const property = fc.property(
      fc.constantFrom(0, 2 ** 31 - 2, 2 ** 32 - 2),
      fc.array(fragment, { size: 'max', maxLength: 600 }),
      (first, fragments) => {
        const receiver = new Receiver(first);
        const taken = new Set();
        for (const [id, index, count] of fragments) {
          if (receiver.record((first + id) | 0, index, count) >= DUPLICATE) continue;
          assert(index < count && count <= 64 && !taken.has(`${id}:${index}`));
          taken.add(`${id}:${index}`);
        }
        assert(receiver.report().bytes.length <= 2048);
      },
    );
    t.doesNotThrow(() => fc.assert(property, { seed, numRuns: numRuns / 6 }));
  },
);
