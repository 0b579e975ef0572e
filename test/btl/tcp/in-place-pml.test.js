// Reads in place under the real PML, with a mishap in the middle of a fragment.
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { crc32c } from '../../../dist/lib/base/crc.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { convertorOf } from '../../../dist/lib/data/convertor.js';
import { DrPml } from '../../../dist/lib/pml/dr-pml.js';
import { pattern } from '../../support/pattern.js';
import { openPair, until } from './harness.js';

const LENGTH = 2 ** 20;
const PIECE = 10_000;
const OFFSET_WORD = 7;

function withPml(rank, index) {
  const pml = new DrPml({
    ...{ rank: index, size: 2, btls: [rank.btl], timers: rank.timers, credit: 2 ** 21, giveUpMs: 60_000 },
    ...{ checksum: crc32c, warn() {}, pin() {}, incarnationOf: () => 0, isRestarting: () => false },
    firstSequence: 0,
  });
  rank.btl.host.sink = pml.sink;
  const progress = () => {
    rank.timers.run(rank.timers.now());
    rank.poller.wait(0);
    pml.progress();
  };
  return { pml, progress, poller: rank.poller, rail: () => rank.rail(1 - index) };
}

/** Sends a long message in small reads. `mishap` runs once, after the first read into the receiver's buffer. */
function transfer(t, mishap) {
  const [a, b] = openPair(t).slice(0, 2).map(withPml);
  const [data, into] = [pattern(LENGTH, 1), new Uint8Array(LENGTH)];
  const { read } = sockets;
  let struck = false;
  t.capture(sockets, 'read', (fd, bytes, offset, length) => {
    const count = read(fd, bytes, offset, Math.min(length, PIECE));
    if (bytes.buffer === into.buffer && count > 0 && !struck) {
      struck = true;
      mishap({ receiver: b, data, into, offset });
    }
    return count;
  });
  const receive = b.pml.recv(convertorOf(into), 0, 0, 0, 0);
  const send = a.pml.send(convertorOf(data), 1, 0, 0, 0, 0, 0);
  until([a, b], () => receive.done && send.done);
  t.ok(struck);
  return { error: receive.error?.code, intact: Buffer.compare(data, into) === 0, ...b.pml.counters };
}

t.test('damage to a payload that is read in place is found and overwritten', async (t) => {
  const outcome = transfer(t, ({ into, offset }) => (into[offset] ^= 1));
  t.has(outcome, { error: undefined, intact: true, checksumFailures: 1 });
});

t.test('when a resend lands first, the half-read frame is dropped', async (t) => {
  const outcome = transfer(t, ({ receiver, data }) => {
    const { words, start } = receiver.rail().connection.reader;
    const header = words.slice(start / 4 + 2, start / 4 + 2 + HEADER_WORDS);
    receiver.pml.sink.receive(receiver.rail(), header, 0, data, header[OFFSET_WORD], words[start / 4]);
  });
  t.has(outcome, { error: undefined, intact: true, checksumFailures: 0, duplicates: 0 });
});

t.test('a buffer that is transferred in the middle of a frame is written no more', async (t) => {
  let moved, before;
  const outcome = transfer(t, ({ into }) => {
    moved = structuredClone(into, { transfer: [into.buffer] });
    before = moved.slice();
  });
  t.has(outcome, { error: 'HAWSER_BUFFER_DETACHED', checksumFailures: 0 });
  t.equal(Buffer.compare(moved, before), 0);
});
