import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { crc32c } from '../../dist/lib/base/crc.js';
import { convertorOf, convertorOfParts } from '../../dist/lib/data/convertor.js';
import { strided } from '../../dist/lib/data/section.js';
import { BLOCK_BYTES, Blocks, Page } from '../../dist/lib/vprotocol/blocks.js';
import { digestOf, flowOf } from '../../dist/lib/vprotocol/digest.js';
import { EventBatch, eventsIn } from '../../dist/lib/vprotocol/events.js';
import { ReceiveFlow } from '../../dist/lib/vprotocol/arrivals.js';
import { parseNote } from '../../dist/lib/vprotocol/notes.js';
import { NumberSet } from '../../dist/lib/vprotocol/number-set.js';
import { PayloadLog } from '../../dist/lib/vprotocol/payload-log.js';
import { MemorySpill } from '../sim/spill.js';

function holds(name, property, numRuns = 300) {
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns })));
}

const range = fc.tuple(fc.nat(40), fc.nat(6)).map(([from, count]) => [from, from + count]);
const numbersIn = ([from, to]) => Array.from({ length: to - from }, (_, index) => from + index);

holds(
  'a number set holds what was added, in the fewest ranges',
  fc.property(fc.array(range), range, (ranges, asked) => {
    const set = new NumberSet(ranges.flat());
    const model = new Set(ranges.flatMap(numbersIn));
    for (let number = 0; number < 50; number++) assert.equal(set.has(number), model.has(number));
    assert.equal(set.countIn(...asked), numbersIn(asked).filter((number) => model.has(number)).length);
    assert(set.bounds.every((bound, index) => !(bound <= set.bounds[index - 1])));
  }),
);

holds(
  'events come back from their batch',
  fc.property(
    fc.array(
      fc.record(
        {
          kind: fc.nat(9),
          call: fc.maxSafeNat(),
          values: fc.array(fc.integer()),
          bytes: fc.uint8Array({ size: 'large' }),
        },
        { noNullPrototype: true },
      ),
    ),
    (events) => {
      const batch = new EventBatch();
      for (const { kind, call, values, bytes } of events) batch.add(kind, call, values, bytes);
      const unaligned = Uint8Array.of(0, ...batch.take()).subarray(1);
      assert.deepEqual([...eventsIn(unaligned)], events);
    },
  ),
  100,
);

const words = fc.array(fc.oneof({ arbitrary: fc.nat(6), weight: 9 }, fc.double()));
holds(
  "a peer's note is refused or well formed",
  fc.property(
    fc.oneof(
      fc.uint8Array(),
      words.map((all) => new Uint8Array(Float64Array.from(all).buffer)),
    ),
    (bytes) => {
      for (const { bounds } of parseNote(bytes)?.values() ?? []) {
        assert(bounds.length % 2 === 0 && bounds.every(Number.isSafeInteger));
      }
    },
  ),
  3000,
);

const newLog = (limit) => new PayloadLog(new Blocks(limit, new MemorySpill()));
const pattern = Uint8Array.from({ length: 400_000 }, (_, index) => (index * 7) % 251);
const length = fc.oneof(
  fc.constantFrom(0, 8, 13),
  fc.nat(200),
  fc.integer({ min: BLOCK_BYTES - 200, max: BLOCK_BYTES }),
  fc.nat(300_000),
);
const message = fc.record({
  context: fc.constantFrom(0, 2, 1, 3),
  lengths: fc.oneof(length, fc.array(length, { maxLength: 3 })),
  covered: fc.boolean(),
  then: fc.constantFrom('', '', '', 'collect', 'reload'),
});

holds(
  'the payload log keeps exactly what is not covered, through spills and checkpoints',
  fc.property(
    fc.array(message, { maxLength: 30, size: 'max' }),
    fc.constantFrom(0, 2 ** 18, Infinity),
    (messages, limit) => {
      let log = newLog(limit);
      const wanted = [];
      for (const [tag, { context, lengths, covered, then }] of messages.entries()) {
        const arrays = [lengths].flat().map((count) => pattern.slice(tag, tag + count));
        const flow = log.flow(flowOf(context));
        const number = flow.next;
        const stamp = ~tag;
        log.append(
          flow,
          Array.isArray(lengths) ? convertorOfParts(arrays) : convertorOf(arrays[0]),
          context,
          tag,
          5,
          stamp,
        );
        if (covered) flow.covered.add(number, number + 1);
        else wanted.push({ context, tag, signature: 5, stamp, number, arrays });
        if (then === 'collect') log.collect();
        if (then !== 'reload') continue;
        const saved = structuredClone(log.save());
        const records = Array.from(log.records(new Page()), (record) => record.slice());
        log = newLog(limit);
        log.load(saved, () => records.shift());
      }
      log.collect();
      log.rewind();
      for (const expected of wanted) {
        const { context, tag, signature, stamp, number, data } = log.read();
        assert.deepEqual(
          { context, tag, signature, stamp, number, arrays: data.parts ?? [data.bytes] },
          expected,
        );
      }
      assert.equal(log.read(), undefined);
      assert(log.blocks.memoryBytes <= limit);
      for (const flow of log.flows.values()) flow.covered.add(0, flow.next);
      log.collect();
      assert.equal(log.blocks.memoryBytes + log.blocks.spilledBytes, 0);
    },
  ),
  150,
);

holds(
  'a digest depends on the bytes, and not on how they lie',
  fc.property(fc.integer({ min: 1, max: 300 }), fc.nat(), (count, flipped) => {
    const digest = (data) => digestOf(convertorOf(data), 0, 3, 0, { checksum: crc32c });
    const bytes = pattern.slice(0, count);
    const spread = Uint8Array.from({ length: 2 * count }, (_, index) => bytes[index >> 1]);
    const before = digest(bytes);
    assert.equal(digest(strided(spread, { blocks: count, blockLength: 1, stride: 2 })), before);
    bytes[flipped % count] ^= 1;
    assert.notEqual(digest(bytes), before);
  }),
);

t.test('a flow remembers a bounded run of its latest stamps', async (t) => {
  const flow = new ReceiveFlow(0);
  for (let number = 0; number < 100_000; number++) flow.admit(number);
  t.ok(flow.stamps.length < 20_000);
  flow.next = 0;
  let number = 0;
  while (flow.admit(~number)) number++;
  t.equal(number, flow.oldestStamped(), 'the first stamp that is kept catches the difference');
  t.ok(flow.admit(number + 1));
});

t.test('a run of like short messages is logged briefly, and read back whole', async (t) => {
  const log = newLog(2 * BLOCK_BYTES);
  const sent = Array.from({ length: 100_000 }, (_, count) => {
    const [context, tag] = [count % 1000 === 0 ? 1 : 0, count >> 12];
    const bytes = pattern.slice(count, count + (count % 500 === 7 ? 3 : 8));
    const flow = log.flow(flowOf(context));
    const stamp = Math.imul(count, 0x01234567);
    log.append(flow, convertorOf(bytes), context, tag, 0, stamp);
    return [context, tag, stamp, flow.next - 1, ...bytes].join();
  });
  t.ok(log.blocks.memoryBytes + log.blocks.spilledBytes < 18 * sent.length);
  log.rewind();
  const misread = sent.findIndex((expected) => {
    const { context, tag, stamp, number, data } = log.read();
    return [context, tag, stamp, number, ...data.bytes].join() !== expected;
  });
  t.equal(misread, -1);
});
