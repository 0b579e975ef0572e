// Arbitrary values with cycles and shared parts, and a comparison that sees those.
import assert from 'node:assert/strict';
import { types } from 'node:util';
import fc from 'fast-check';

const unit = fc.oneof(fc.nat(127), fc.nat(255), fc.nat(0xffff), fc.constantFrom(0xd800, 0xdfff, 0));
const text = fc.oneof(
  fc.string({ maxLength: 80, size: 'max' }),
  fc.array(unit, { maxLength: 40, size: 'max' }).map((units) => String.fromCharCode(...units)),
);
const key = fc.oneof(
  fc.constantFrom('a', 'b', '__proto__', 'constructor', 'toString', '0', '7', '-1', ''),
  text,
);
const number = fc.oneof(fc.integer(), fc.nat(300), fc.double(), fc.constantFrom(-0, NaN, 2 ** 31));
const primitive = fc.oneof(number, text, fc.bigInt(), fc.constantFrom(true, false, null, undefined));
const leaf = fc.oneof(
  fc.date(),
  fc.constantFrom(/a\/b/giu, /\n/y),
  primitive.map(Object),
  fc.array(fc.integer(), { maxLength: 200, size: 'max' }),
  fc.array(number, { maxLength: 200, size: 'max' }),
  fc.uint8Array().map(({ buffer }) => buffer),
  fc.float64Array({ maxLength: 20, size: 'max' }),
  fc.bigInt64Array(),
  fc.int16Array(),
);

export class Point {}
const define = (object, name, value) =>
  Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
const push = (array, _, value) => array.push(value);
/** Each makes an empty holder, and adds a member to it. */
const HOLDERS = [
  [() => ({}), define],
  [() => ({}), define],
  [() => Object.create(null), define],
  [() => new Point(), define],
  [() => [], push],
  [() => [], define],
  [() => new Array(2), push],
  [() => Array(100).fill(1), define],
  [() => new Map(), (map, name, value) => map.set(name.length % 2 ? value : name, value)],
  [() => new Set(), (set, _, value) => set.add(value)],
  [() => new RangeError('far', { cause: [1] }), define],
];

const member = fc.oneof(
  primitive,
  leaf,
  fc.nat().map((link) => ({ link })),
);
const node = fc.tuple(fc.constantFrom(...HOLDERS), fc.array(fc.tuple(key, member), { maxLength: 4 }));

/** Each holder holds the next, so some lie deep. */
export const graphs = fc.array(node, { minLength: 1, maxLength: 50, size: 'max' }).map((nodes) => {
  const holders = nodes.map(([[make]]) => make());
  nodes.forEach(([[, add], members], index) => {
    for (const [name, value] of members)
      add(holders[index], name, value?.link === undefined ? value : holders[value.link % holders.length]);
    if (index + 1 < holders.length) add(holders[index], 'next', holders[index + 1]);
  });
  return holders[0];
});

export const values = fc.oneof(primitive, leaf, graphs, graphs);

function contentsOf(object) {
  if (types.isMap(object) || types.isSet(object)) return [...object.entries()].flat();
  if (types.isAnyArrayBuffer(object)) return [...new Uint8Array(object)];
  if (types.isDate(object) || types.isBoxedPrimitive(object)) return [object.valueOf()];
  return types.isRegExp(object) ? [object.source, object.flags] : [];
}

/** The same classes, keys in the same order, the same attributes, and the same sharing. */
export function assertSameGraph(actual, expected) {
  const [partners, matched] = [new Map(), new Set()];
  const pairs = [[actual, expected]];
  for (const [a, b] of pairs) {
    if (typeof b !== 'object' || b === null) assert.equal(a, b);
    else if (partners.has(b)) assert.ok(partners.get(b) === a, 'a shared part is shared');
    else {
      assert.ok(!matched.has(a), 'separate parts are separate');
      partners.set(b, a);
      matched.add(a);
      assert.equal(Object.getPrototypeOf(a), Object.getPrototypeOf(b));
      assert.equal(Object.isExtensible(a), Object.isExtensible(b));
      assert.deepEqual(Object.keys(a), Object.keys(b));
      assert.deepEqual(Reflect.ownKeys(a).sort(), Reflect.ownKeys(b).sort());
      for (const name of Reflect.ownKeys(b)) pairs.push([a[name], b[name]]);
      const [mine, theirs] = [contentsOf(a), contentsOf(b)];
      assert.equal(mine.length, theirs.length);
      mine.forEach((item, index) => pairs.push([item, theirs[index]]));
    }
  }
}

/** A list of `depth` links, of every kind of holder in turn. */
export function chain(depth) {
  const links = [
    (next) => ({ next }),
    (next) => [next],
    (next) => new Map([[next, 1]]),
    (next) => new Set([next]),
    (next) => Object.assign([], { next }),
  ];
  let value = new Error('the end', { cause: [1] });
  for (let level = 0; level < depth; level++) value = links[level % links.length](value);
  return value;
}
