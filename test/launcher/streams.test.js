import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import t from 'tap';
import {
  decodeBatches,
  encodeBatch,
  encodeFrame,
  FrameDecoder,
} from '../../dist/lib/bootstrap/link-frames.js';
import { LineBuffer, MAX_LINE_BYTES } from '../../dist/lib/launcher/output/lines.js';
import { RankStream } from '../../dist/lib/launcher/output/rank-stream.js';
import { RepeatFilter } from '../../dist/lib/launcher/output/repeats.js';

const holds = (t, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 1, numRuns: 300 }));
const chunkSizes = fc.integer({ min: 1, max: 40 });
const text = fc
  .string({ unit: fc.constantFrom('a', 'b', '1', '\n', 'é', '😀'), size: 'medium' })
  .map(Buffer.from);

function feed(bytes, size, write) {
  for (let at = 0; at < bytes.length; at += size) write(bytes.subarray(at, at + size));
}

t.test('frames survive any cutting', async (t) => {
  holds(
    t,
    fc.array(fc.tuple(fc.string({ unit: 'grapheme' }), fc.uint8Array())),
    chunkSizes,
    (frames, size) => {
      const decoder = new FrameDecoder();
      const decoded = [];
      feed(Buffer.concat(frames.map(([type, data]) => encodeFrame({ type }, data))), size, (chunk) => {
        decoder.push(chunk);
        for (let frame; (frame = decoder.next());)
          decoded.push([frame.message.type, new Uint8Array(frame.data)]);
      });
      return JSON.stringify(decoded) === JSON.stringify(frames);
    },
  );
});

t.test('a batch of events that was cut short is dropped, and those before it kept', async (t) => {
  const log = Buffer.concat(['first', 'second'].map((batch) => encodeBatch(Buffer.from(batch))));
  for (let length = 9; length < log.length; length++) {
    t.same(decodeBatches(log.subarray(0, length)), { batches: [Buffer.from('first')], bytes: 9 });
  }
});

t.test('an endless line is passed on in bounded pieces of whole characters', async (t) => {
  const line = Buffer.from(`a${'😀'.repeat(MAX_LINE_BYTES / 2)}\n`);
  const pieces = [];
  const lines = new LineBuffer((piece) => pieces.push(piece));
  feed(line, 65_521, (chunk) => lines.write(chunk));
  t.ok(pieces.every((piece) => piece.length <= MAX_LINE_BYTES && isUtf8(piece)));
  t.ok(Buffer.concat(pieces).equals(line));
});

t.test('whatever the kills and checkpoints, output is printed once', async (t) => {
  const lives = fc.array(fc.record({ checkpoint: fc.option(fc.nat(100)), death: fc.nat(100) }));
  holds(t, text, text, lives, chunkSizes, fc.constantFrom(1, 7), (setup, body, deaths, size, classes) => {
    const printed = [];
    const stream = new RankStream((bytes) => printed.push(bytes), 'never', new RepeatFilter(classes));
    const print = (bytes) => feed(bytes, size, (chunk) => stream.write(chunk));
    let saved = 0;
    for (const { checkpoint, death } of [...deaths, { checkpoint: null, death: Infinity }]) {
      print(setup);
      stream.restore();
      print(body.subarray(saved, (saved += checkpoint ?? 0)));
      if (checkpoint !== null) stream.checkpoint();
      print(body.subarray(saved, saved + death));
      if (death !== Infinity) stream.restart();
    }
    stream.end();
    return Buffer.concat(printed).equals(Buffer.concat([setup, body]));
  });
});

t.test("one incarnation's last words neither hide nor repeat another's lines", async (t) => {
  const repeats = new RepeatFilter(2039);
  const live = (lines) => (repeats.seek(), `${repeats.filter(Buffer.from(lines))}`);
  live('took 9.5 ms\nKilled\n');
  t.equal(live('took 12 ms\ntook 3 ms\n'), 'took 3 ms\n');
  t.equal(live('Error: boom\ntook 1 ms\ntook 2 ms\n'), 'Error: boom\n');
});
