import { isDeepStrictEqual } from 'node:util';
import t from 'tap';
import { selfModule } from '../../../dist/btl/self/index.js';
import { openPair, openRank, pattern, span } from './harness.js';

/** Each gives the rail that exposes, and the rank that copies from rank 0. */
const transports = {
  sm(t) {
    const [a, b] = openPair(t);
    a.send(1, 0);
    b.drain();
    return [a.rail(1), b];
  },
  self(t) {
    const a = openRank(t, 0, [], { module: selfModule });
    return [a.rail(0), a];
  },
};

for (const [name, open] of Object.entries(transports)) {
  t.test(`${name}: get and put move exactly their span`, async (t) => {
    const [owner, copier] = open(t);
    const [source, target] = [pattern(100_000), new Uint8Array(100_000)];
    const expected = new Uint8Array(100_000);
    expected.set(source.subarray(10, 70_010), 5);
    t.equal(
      copier.copy('get', 0, span(target, 5, 70_000), owner.expose(span(source, 3), 'read').key, 7),
      true,
    );
    t.ok(isDeepStrictEqual(target, expected));
    target.fill(0);
    t.equal(
      copier.copy('put', 0, span(source, 10, 70_000), owner.expose(span(target, 1), 'write').key, 4),
      true,
    );
    t.ok(isDeepStrictEqual(target, expected));
  });

  t.test(`${name}: a bad key, offset or access copies nothing`, async (t) => {
    const [owner, copier] = open(t);
    const target = new Uint8Array(300);
    const source = span(new Uint8Array(50).fill(1));
    const { key } = owner.expose(span(target, 100, 100), 'write');
    const damaged = Array.from({ length: key.length * 8 }, (_, bit) =>
      Uint8Array.from(key, (byte, i) => (i === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)),
    );
    const keys = [
      ...damaged,
      new Uint8Array(0),
      key.subarray(1),
      Uint8Array.of(...key, 0),
      new Uint8Array(key.length),
    ];
    t.ok(keys.every((bad) => copier.copy('put', 0, source, bad) === false));
    t.ok([-1, 51, 0.5, NaN, 2 ** 53].every((offset) => copier.copy('put', 0, source, key, offset) === false));
    t.equal(copier.copy('get', 0, source, key), false);
    t.equal(copier.copy('put', 0, source, owner.expose(span(target), 'read').key), false);
    t.ok(target.every((byte) => byte === 0));
    t.equal(copier.copy('put', 0, source, key, 50), true);
  });

  t.test(`${name}: a closed key stays closed`, async (t) => {
    const [owner, copier] = open(t);
    const target = new Uint8Array(100);
    const [written, read] = [owner.expose(span(target), 'write'), owner.expose(span(pattern(100)), 'read')];
    t.ok(read.close() && written.close());
    const next = owner.expose(span(target), 'write');
    t.ok(written.close(), 'closing twice is harmless');
    t.equal(copier.copy('put', 0, span(pattern(100)), written.key), false);
    t.equal(copier.copy('get', 0, span(target), read.key), false);
    t.ok(target.every((byte) => byte === 0));
    t.equal(copier.copy('put', 0, span(pattern(100)), next.key), true);
  });

  t.test(`${name}: a transferred buffer fails, and a cancelled copy is not reported`, async (t) => {
    const [owner, copier] = open(t);
    const { key } = owner.expose(span(pattern(100)), 'read');
    const gone = span(new Uint8Array(100));
    structuredClone(gone.bytes, { transfer: [gone.bytes.buffer] });
    t.equal(copier.copy('get', 0, gone, key), false);
    const rail = copier.rail(0);
    rail.get(span(new Uint8Array(100)), key, 0, () => t.fail('cancelled')).cancel();
    copier.progress();
    rail.get(span(new Uint8Array(100)), key, 0, () => t.fail('forgotten'));
    t.notOk(copier.btl.arm());
    copier.btl.forget(0);
    copier.progress();
  });
}

t.test('a region is untouched until a put begins, and its slot is so again for the next', async (t) => {
  const [owner, copier] = transports.sm(t);
  for (let round = 0; round < 2; round++) {
    const region = owner.expose(span(new Uint8Array(100)), 'write');
    t.ok(region.untouched());
    t.equal(copier.copy('put', 0, span(pattern(100)), region.key), true);
    t.notOk(region.untouched());
    region.close();
  }
});

t.test('open sends cannot use up the keys that receives need', async (t) => {
  const [owner] = transports.sm(t);
  const memory = span(new Uint8Array(100));
  const regions = [];
  for (let region; (region = owner.expose(memory, 'read'));) regions.push(region);
  t.ok(regions.length > 256);
  t.ok(owner.expose(memory, 'write').close());
  regions[7].close();
  t.ok(owner.expose(memory, 'read'));
});

t.test('a rank with single copy off refuses, and its peer stops offering', async (t) => {
  const cards = [];
  const [a, b] = [openRank(t, 0, cards), openRank(t, 1, cards, { env: { HAWSER_SM_SINGLE_COPY: '0' } })];
  const memory = span(new Uint8Array(100));
  const { key } = a.rail(1).expose(memory, 'read');
  b.progress();
  t.equal(b.copy('get', 0, memory, key), undefined);
  t.equal(a.rail(1).expose(memory, 'read'), undefined);
  t.equal(b.rail(0).expose(memory, 'read'), undefined);
});
