// A window trusts nothing in a peer's messages, though they arrive intact.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { convertorOf } from '../../dist/lib/data/convertor.js';
import { Simulation } from '../sim/simulation.js';
import { bytesOf, checkPattern, fillPattern, pattern } from '../support/pattern.js';
import { Kind, Limit, recordOf, Tag } from './wire.js';

const seed = Number(process.env.HAWSER_FUZZ_SEED ?? 1);
const numRuns = Number(process.env.HAWSER_FUZZ_RUNS ?? 500);
/** Not a multiple of 8, so the part has padding after it. */
const PART_BYTES = 40_004;
/** What a segment holds before its lock's queue, which a forged request may join. */
const GUARDED_HEADER_BYTES = 2112;
const FORGED = 0xee;
const SETTLE_MS = 50;

const filled = (length) => new Uint8Array(length).fill(FORGED);
const mostly = (honest, forged) => fc.oneof({ weight: 5, arbitrary: honest }, forged);
const NEAR_END = [-8, -4, -1, 0, 1, 4, 8].map((more) => PART_BYTES + more);

const records = fc.record({
  kind: mostly(fc.constantFrom(...Object.values(Kind)), fc.nat(255)),
  op: mostly(fc.constantFrom(0, 1, 3, 10), fc.oneof(fc.nat(13), fc.nat(2 ** 24 - 1))),
  offset: mostly(
    fc.constantFrom(0, 4, 4096, PART_BYTES - 4),
    fc.constantFrom(...NEAR_END, 1, -4, -4096, 0.5, NaN, Infinity, 2 ** 31, 2 ** 32, -(2 ** 32), 2 ** 53),
  ),
  length: mostly(
    fc.constantFrom(0, 4, 4, 8, 100, 20_000),
    fc.constantFrom(
      ...NEAR_END,
      1,
      -1,
      -4,
      -16,
      Limit.BatchBytes,
      Limit.PieceBytes + 4,
      2 ** 31 - 4,
      -(2 ** 31),
    ),
  ),
  /** How much more data it has than it should. */
  excess: mostly(fc.constant(0), fc.constantFrom(-Infinity, -8, 4, 8, 5000)),
});
const batches = fc.array(
  fc.record({ records: fc.array(records, { maxLength: 5 }), cut: mostly(fc.constant(0), fc.nat(20)) }),
  { minLength: 1, maxLength: 3 },
);

const dataOf = ({ kind, length, excess }) =>
  filled(Math.min(Math.max((kind === Kind.Fetch ? 16 : length) + excess, 0), 2 * PART_BYTES));

function forge(window, rank, tag, bytes, stamp = 0) {
  window.state.post.send(convertorOf(bytes), rank, tag, 0, stamp);
}

function sendBatch(window, { records, cut }) {
  const inline = [Kind.Put, Kind.Accumulate, Kind.Fetch];
  const batch = Buffer.concat(
    records.map((record) =>
      recordOf({ ...record, data: inline.includes(record.kind) ? dataOf(record) : undefined }),
    ),
  );
  forge(window, 0, Tag.Batch, batch.subarray(0, Math.max(batch.length - cut, 0)));
  for (const record of records)
    if (record.kind === Kind.LongPut || record.kind === Kind.LongAccumulate)
      forge(window, 0, Tag.Body, dataOf(record));
}

function mayWrite({ kind, offset, length }) {
  const writes = [Kind.Put, Kind.Accumulate, Kind.Fetch, Kind.LongPut, Kind.LongAccumulate].includes(kind);
  return (
    writes &&
    offset >= 0 &&
    offset % 4 === 0 &&
    length > 0 &&
    length % 4 === 0 &&
    offset + length <= PART_BYTES
  );
}

/** Rank 1 forges batches for rank 0, and then rank 2 uses the window honestly. */
async function attackTarget(Type, forged, totals) {
  const sim = new Simulation({ size: 3 });
  await sim.run(async (comm, self) => {
    const window = await comm.window(Type, PART_BYTES / 4);
    const local = bytesOf(fillPattern(window.local, 1));
    await comm.barrier();
    if (comm.rank === 1) for (const batch of forged) sendBatch(window, batch);
    await self.sleep(SETTLE_MS);
    if (comm.rank === 0) {
      const segment = new Uint8Array(window.state.own.segment);
      const around = [
        segment.subarray(0, GUARDED_HEADER_BYTES),
        segment.subarray(4096 - 1024, 4096),
        segment.subarray(4096 + PART_BYTES),
      ];
      assert.ok(
        around.every((bytes) => bytes.length > 0 && !bytes.some(Boolean)),
        'bytes outside the part were written',
      );
      const expected = pattern(PART_BYTES, 1);
      if (Buffer.compare(local, expected) !== 0) totals.applied++;
      for (const { offset, length } of forged.flatMap(({ records }) => records).filter(mayWrite))
        expected.set(local.subarray(offset, offset + length), offset);
      assert.ok(Buffer.compare(local, expected) === 0, 'a record that is out of range was applied');
    }
    await comm.barrier();
    if (comm.rank === 2) {
      window.put(pattern(PART_BYTES, 2), 0);
      await window.flush();
    }
    await comm.barrier();
    if (comm.rank === 0) checkPattern(local, 2);
  });
  totals.refused += sim.total('malformed');
}

t.test('forged batches write only where a sound record says, and other origins go on', async (t) => {
  const totals = { applied: 0, refused: 0 };
  const types = fc.constantFrom(Int32Array, Float32Array);
  await fc.assert(
    fc.asyncProperty(types, batches, (Type, forged) => attackTarget(Type, forged, totals)),
    { seed, numRuns },
  );
  for (const [name, count] of Object.entries(totals)) t.ok(count > numRuns / 10, `${name}: ${count}`);
});

t.test(
  'a forged answer writes nothing outside its get, and one of the wrong length fails the flush',
  async (t) => {
    for (const [tag, length] of [
      [Tag.Reply, 100],
      [Tag.Piece, 20_000],
    ]) {
      for (const forgedLength of [0, length - 4, length + 4, 3 * length]) {
        const whole = new Uint8Array(3 * length);
        const [outcome] = await new Simulation({ size: 2 }).run(async (comm, self) => {
          const window = await comm.window(Uint8Array, length);
          if (comm.rank === 1) forge(window, 0, tag, filled(forgedLength));
          await self.sleep(SETTLE_MS);
          if (comm.rank === 1) return self.sleep(SETTLE_MS);
          window.get(whole.subarray(length, 2 * length), 1);
          return window.flush().then(
            () => 'ok',
            ({ code }) => code,
          );
        });
        const label = `${forgedLength} bytes for ${length}`;
        t.match(outcome, /^HAWSER_/, label);
        t.notOk(whole.fill(0, length, 2 * length).some(Boolean), label);
      }
    }
  },
);
