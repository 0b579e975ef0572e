// The wrapper alone, between two simulated ends with no protocol above them.
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { injectedFaults, withFaults } from '../../../dist/btl/faults/index.js';
import { Random } from '../../../dist/btl/faults/random.js';
import { Timers } from '../../../dist/lib/base/timers.js';
import { parseFaults } from '../../../dist/lib/settings/faults.js';
import { Clock } from '../../sim/clock.js';
import { Network } from '../../sim/network.js';
import { smRail } from '../../sim/rails.js';
import { sendFrame } from '../../support/frames.js';

const FRAMES = 1000;
const numbers = Array.from({ length: FRAMES }, (_, index) => index);
const whole = (bytes) => ({ bytes, offset: 0, length: bytes.length });

function connect(spec) {
  const clock = new Clock();
  const timers = new Timers(() => clock.now);
  const rails = [smRail({ connectMs: 0, queueBytes: Infinity })];
  const network = new Network({ clock, random: new Random(0), rails });
  const frames = [];
  const events = [];
  const btls = [0, 1].map((rank) => {
    const [, inner] = network.open({ rank, incarnation: 0, incarnationOf: () => 0, wake() {} });
    const btl = withFaults(inner, { rank, incarnation: 0, timers, settings: { faults: parseFaults(spec) } });
    const note = (event) => () => rank === 0 && events.push(`${event} at ${clock.now}`);
    btl.start({
      receive(rail, words, at, bytes, offset, length) {
        frames.push({
          header: words.slice(at, at + HEADER_WORDS),
          payload: bytes.slice(offset, offset + length),
        });
      },
      ...{ railReady: note('ready'), railDown: note('down'), railUp: note('up') },
    });
    return btl;
  });
  const [near, far] = btls.map((btl, rank) => btl.railsTo(1 - rank)[0]);

  function runUntil(time) {
    clock.at(time, () => {});
    while (clock.now < time) {
      if (timers.nextDeadline < clock.nextTime) clock.at(timers.nextDeadline, () => {});
      clock.step();
      timers.run(clock.now);
      for (const btl of btls) btl.poll();
    }
  }
  const payload = new Uint8Array(32).fill(7);
  const send = (number) => sendFrame(near, new Int32Array(HEADER_WORDS).fill(number), payload, 0, 32);
  return { btls, near, far, frames, events, payload, send, runUntil, counts: () => injectedFaults(btls) };
}

function stream(spec) {
  const link = connect(spec);
  numbers.forEach(link.send);
  link.runUntil(100);
  return { ...link, order: link.frames.map(({ header }) => header[0]) };
}

t.test('it is absent when off', async (t) => {
  const btl = { name: 'sm' };
  t.equal(withFaults(btl, { settings: {} }), btl);
  t.equal(injectedFaults([btl]), undefined);
});

t.test('it turns on acks and checksums, and by itself harms nothing', async (t) => {
  const { near, order } = stream('seed=1');
  t.has(near.record, { needsAck: true, needsChecksum: true, put: true });
  t.strictSame(order, numbers);
});

t.test('each count is exactly what happened to the frames', async (t) => {
  const dropped = stream('drop=0.1');
  t.ok(Math.abs(dropped.counts().drop - 100) < 40);
  t.equal(dropped.order.length, FRAMES - dropped.counts().drop);

  const repeated = stream('duplicate=0.1');
  t.ok(repeated.counts().duplicate > 0);
  t.equal(repeated.order.length, FRAMES + repeated.counts().duplicate);

  for (const fault of ['reorder', 'delay']) {
    const { order, counts } = stream(`${fault}=0.1`);
    t.ok(counts()[fault] > 0);
    t.notSame(order, numbers, fault);
    t.strictSame(
      order.toSorted((a, b) => a - b),
      numbers,
    );
  }

  const { frames, counts, payload } = stream('corrupt=0.1');
  const headers = frames.filter(({ header }, index) => header.some((word) => word !== index)).length;
  const payloads = frames.filter((frame) => Buffer.compare(frame.payload, payload) !== 0).length;
  t.ok(headers > 0 && payloads > 0);
  t.equal(headers + payloads, counts().corrupt);
  t.ok(
    payload.every((byte) => byte === 7),
    "the sender's memory is untouched",
  );
});

t.test('a seed repeats its faults', async (t) => {
  t.strictSame(stream('seed=1,drop=0.1,delay=0.1').order, stream('seed=1,drop=0.1,delay=0.1').order);
  t.notSame(stream('seed=1,drop=0.1').order, stream('seed=2,drop=0.1').order);
});

t.test('faults can be kept to one rank, or one rail', async (t) => {
  t.equal(stream('drop=1,rank=0').order.length, 0);
  t.equal(stream('drop=1,rank=2').order.length, FRAMES);
  t.equal(stream('mute=sm/memory@0').order.length, 0);
  t.equal(stream('mute=tcp@0').order.length, FRAMES);
});

for (const [kind, accepted, events] of [
  ['cut', false, ['down at 10', 'up at 30', 'ready at 30']],
  ['mute', true, []],
]) {
  t.test(`${kind} stops a rail for a time`, async (t) => {
    const link = connect(`${kind}=sm@10ms+20ms`);
    const results = [5, 15, 35].map((time) => (link.runUntil(time), link.send(time)));
    link.runUntil(50);
    t.strictSame(results, [true, accepted, true]);
    t.strictSame(
      link.frames.map(({ header }) => header[0]),
      [5, 35],
    );
    t.strictSame(link.events, events);
    t.equal(link.counts().cut, 1);
  });
}

for (const kind of ['put', 'get']) {
  t.test(`a ${kind} can be lost, damaged or late`, async (t) => {
    for (const [fault, wrongBytes] of Object.entries({ drop: 64, corrupt: 1, delay: 0 })) {
      const { near, far, runUntil, counts } = connect(`${fault}=1`);
      const [source, target] = [Buffer.alloc(64, 9), new Uint8Array(64)];
      const { key } = kind === 'put' ? far.expose(whole(target), 'write') : far.expose(whole(source), 'read');
      let callbacks = 0;
      near[kind](whole(kind === 'put' ? source : target), key, 0, () => callbacks++);
      t.equal(callbacks, 0);
      runUntil(100);
      t.equal(callbacks, 1, fault);
      t.equal(counts()[fault], 1);
      t.equal(target.filter((byte) => byte !== 9).length, wrongBytes);
      t.ok(source.every((byte) => byte === 9));
    }
  });
}

t.test('a late put outlives a cancel, and is stopped only by closing the region', async (t) => {
  for (const closed of [false, true]) {
    const { near, far, runUntil } = connect('delay=1');
    const target = new Uint8Array(8);
    const region = far.expose(whole(target), 'write');
    near.put(whole(new Uint8Array(8).fill(9)), region.key, 0, () => t.fail('cancelled')).cancel();
    if (closed) region.close();
    runUntil(100);
    t.equal(target[0], closed ? 0 : 9);
  }
});

t.test('a forgotten peer is heard no more', async (t) => {
  const { btls, frames, send, runUntil, counts } = connect('delay=1,max-delay=1s');
  send(0);
  runUntil(0.01);
  btls[1].forget(0);
  runUntil(2000);
  t.equal(counts().delay, 1);
  t.strictSame(frames, []);
});
