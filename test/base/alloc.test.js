import t from 'tap';
import { alloc, isAllocated } from '../../dist/lib/base/alloc.js';
import { run } from '../support/run.js';

t.test('gives a zeroed array that owns its buffer', async (t) => {
  for (const length of [0, 1, 5000, 2 ** 19 + 3]) {
    const array = alloc(Float64Array, length);
    t.ok(array instanceof Float64Array && array.every((value) => value === 0));
    t.same([array.length, array.byteOffset, array.buffer.byteLength], [length, 0, length * 8]);
    t.ok(isAllocated(array.buffer));
  }
  t.ok(Buffer.isBuffer(alloc(Buffer, 4)));
  t.notOk(isAllocated(new ArrayBuffer(8)));
});

t.test('its buffer cannot be transferred', async (t) => {
  const array = alloc(Uint8Array, 8).fill(7);
  try {
    structuredClone(array.buffer, { transfer: [array.buffer] });
  } catch (error) {
    // Node 20 copies it instead.
    t.equal(error.name, 'DataCloneError');
  }
  t.same([...array], Array(8).fill(7));
});

t.test('names a bad argument', async (t) => {
  const code = 'HAWSER_INVALID_ARGUMENT';
  for (const type of [Array, DataView, undefined, 'Float64Array', new Uint8Array(1)]) {
    t.throws(() => alloc(type, 1), { code, message: /typed array class/ });
  }
  for (const length of [-1, 1.5, NaN, '4', undefined, 2 ** 53]) {
    t.throws(() => alloc(Int32Array, length), { code, message: String(length) });
  }
});

t.test('is freed by the collector, even while the event loop never turns', async (t) => {
  const program = `
    const { alloc } = await import('./dist/lib/base/alloc.js');
    for (let i = 0; i < 256; i++) alloc(Uint8Array, 2 ** 23).fill(1);
    console.log(process.resourceUsage().maxRSS);`;
  const { stdout, stderr } = await run(process.execPath, ['--input-type=module', '-e', program]);
  t.ok(Number.parseInt(stdout) < 2 ** 20, `2 GiB passed through ${stdout.trim()} KiB ${stderr}`);
});
