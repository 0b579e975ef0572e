import { isUtf8 } from 'node:buffer';
import { serialize } from 'node:v8';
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
  holds(t, text, text, lives, chunkSizes, (setup, body, deaths, size) => {
    const printed = [];
    const stream = new RankStream((bytes) => printed.push(bytes), 'never', new RepeatFilter());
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

/** Plays incarnations, in which `|` ends set-up and `#` is a checkpoint. Gives the lines that were printed. */
function printedBy(...lives) {
  let printed = '';
  const stream = new RankStream((bytes) => (printed += bytes), 'never', new RepeatFilter());
  for (const life of lives) {
    for (const word of life.split(' ')) {
      if (word === '|') stream.restore();
      else if (word === '#') stream.checkpoint();
      else stream.write(Buffer.from(`${word}\n`));
    }
    stream.restart();
  }
  return printed.trimEnd().replaceAll('\n', ' ');
}

t.test('a line is dropped only if its text has been printed, and only as often', async (t) => {
  for (const [what, lives, printed] of [
    ['lines that the replay leaves out', ['10% 20% 30%', '90% done'], '10% 20% 30% 90% done'],
    ['a line that the replay adds', ['| a # b c', '| back b c d'], 'a b c back d'],
    ['lines that differ in a digit', ['9ms', '8ms', '9ms 7ms 8ms'], '9ms 8ms 7ms'],
    ['identical lines', ['x x', 'x', 'x x x'], 'x x x'],
    ['another order', ['a b c', 'c a b d'], 'a b c d'],
    ['the text of set-up, later', ['x | # a', 'x | a x'], 'x a x'],
    ['the text of a line before the checkpoint', ['| x # a', '| a x'], 'x a x'],
    ['a checkpoint in the replay', ['| a b c', '| a # b', '| b c d'], 'a b c d'],
    ['a line after each checkpoint', ['| # saved a', '| a b # saved'], 'saved a b saved'],
    ['a line after each restart', ['| # a b', '| back a', '| back # a b c'], 'a b back c'],
  ]) {
    t.equal(printedBy(...lives), printed, what);
  }
});

t.test('checkpoints free the record of what was printed', async (t) => {
  const stream = new RankStream(() => {}, 'never', new RepeatFilter());
  const lines = Buffer.from('\n'.repeat(1000));
  stream.restore();
  for (let round = 0; round < 100; round++) {
    stream.write(lines);
    stream.checkpoint();
  }
  t.ok(serialize(stream.repeats).length < lines.length);
});
