import t from 'tap';
import { crc32c } from '../../../dist/lib/base/crc.js';
import { encode } from '../../../dist/lib/values/codec.js';
import { toMessage } from '../../../dist/lib/values/message.js';
import { digestOf } from '../../../dist/lib/vprotocol/digest.js';

const digest = (value) => digestOf(toMessage(encode(value)), 0, 0, 0, { checksum: crc32c });

t.test('equal values have one digest, however V8 holds them and wherever an error was made', async (t) => {
  const doubles = Object.assign([0.5, 2], [1]);
  const text = 'letters '.repeat(10);
  const holey = Object.assign(new Array(2), [1, 2]);
  for (const [a, b] of [
    [[1, 2], doubles],
    [[1, 2], holey],
    [text, `\u2014${text}`.slice(1)],
    [[NaN], [new Float64Array(new BigInt64Array([-1n]).buffer)[0]]],
    [new Error('same'), [0].map(() => new Error('same'))[0]],
  ]) {
    t.equal(digest(a), digest(b));
  }
});

t.test('different values have different digests', async (t) => {
  const cycle = { name: 'cycle' };
  cycle.self = cycle;
  const long = (last) => new Float64Array(5000).fill(last, -1);
  const many = (last) => Array.from({ length: 300 }, (_, index) => long(index === 299 ? last : 0));
  const values = [
    ...[0, -0, 1, 1.5, NaN, '1', 1n, true, null, undefined, '', 'ab', 'ba', [], {}, [1, 2], [2, 1], [[1], 2]],
    ...[
      { a: 1 },
      { b: 1 },
      { a: 2 },
      cycle,
      new Map([[1, 2]]),
      new Map([[1, 3]]),
      new Set([5]),
      new Set([6]),
    ],
    ...[new Date(1), new Date(2), /a/, /b/, new Error('a'), new Error('b'), Int8Array.of(1), Int8Array.of(2)],
    ...[long(1), long(2), long(3).buffer, long(4).buffer, many(1), many(2)],
    ...[
      Uint8Array.of(255, 15, 1),
      Uint8Array.of(255, 15, 2),
      Uint8Array.of(1),
      new Set(),
      new Map(),
      Object(1),
    ],
    ...[
      new Error('a', { cause: 1 }),
      Object.assign([], { 1: 1, 2: 2 }),
      { 'a,b': 1, c: 2 },
      { a: 1, 'b,c': 2 },
    ],
    ...[
      [cycle, cycle],
      [cycle, { ...cycle }],
    ],
  ];
  t.equal(new Set(values.map(digest)).size, values.length);
});
