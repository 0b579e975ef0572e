import fc from 'fast-check';
import t from 'tap';
import { convertorOf, convertorOfParts, snapshot } from '../../dist/lib/data/convertor.js';
import { strided } from '../../dist/lib/data/section.js';

const counting = (length) => Uint8Array.from({ length }, (_, index) => 1 + (index % 251));

/** Each layout makes a convertor over `memory`, and lists where its bytes lie. */
const range = (start, length) => Array.from({ length }, (_, index) => start + index);
const blocks = fc
  .record({
    type: fc.constantFrom(Uint8Array, Int16Array, Float64Array),
    offset: fc.nat(5),
    blocks: fc.nat(6),
    blockLength: fc.nat(9),
    gap: fc.nat(4),
  })
  .map(({ type, gap, ...shape }) => {
    const size = type.BYTES_PER_ELEMENT;
    const stride = shape.blockLength + gap;
    return {
      over: (memory) => convertorOf(strided(new type(memory.buffer, 8), { ...shape, stride })),
      places: range(0, shape.blocks).flatMap((block) =>
        range(8 + (shape.offset + block * stride) * size, shape.blockLength * size),
      ),
    };
  });
const parts = fc.array(fc.nat(99), { maxLength: 6 }).map((lengths) => ({
  over: (memory) =>
    convertorOfParts(lengths.map((length, index) => memory.subarray(100 * index, 100 * index + length))),
  places: lengths.flatMap((length, index) => range(100 * index, length)),
}));
const view = fc.tuple(fc.nat(9), fc.nat(200)).map(([start, length]) => ({
  over: (memory) => convertorOf(new DataView(memory.buffer, start, length)),
  places: range(start, length),
}));

t.test('any range of any layout packs and unpacks its own bytes and no others', async (t) => {
  const property = fc.property(
    fc.oneof(blocks, parts, view),
    fc.nat(),
    fc.nat(),
    ({ over, places }, a, b) => {
      const offset = a % (places.length + 1);
      const wanted = places.slice(offset, offset + (b % (places.length - offset + 1)));
      const source = counting(1024);
      const packed = new Uint8Array(3 + wanted.length);
      over(source).pack(offset, packed, 3, wanted.length);
      const target = new Uint8Array(1024);
      over(target).unpack(offset, packed, 3, wanted.length);
      const whole = new Uint8Array(snapshot(over(source)));
      return (
        target.every((byte, at) => byte === (wanted.includes(at) ? source[at] : 0)) &&
        whole.length === places.length &&
        places.every((at, index) => whole[index] === source[at])
      );
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 4, numRuns: 300 }));
});

t.test('a convertor notices that its memory has gone', async (t) => {
  const layouts = [
    convertorOf,
    (buffer) => convertorOf(new Uint8Array(buffer)),
    (buffer) => convertorOf(new Float64Array(buffer, 8, 7)),
    (buffer) => convertorOf(strided(new Int32Array(buffer), { blocks: 4, blockLength: 1, stride: 5 })),
    (buffer) => convertorOfParts([counting(3), new Uint8Array(buffer)]),
  ];
  for (const lose of [
    (buffer) => buffer.resize(32),
    (buffer) => structuredClone(buffer, { transfer: [buffer] }),
  ]) {
    for (const layout of layouts) {
      const buffer = new ArrayBuffer(64, { maxByteLength: 64 });
      const convertor = layout(buffer);
      t.ok(convertor.intact());
      lose(buffer);
      t.notOk(convertor.intact());
    }
  }
});
