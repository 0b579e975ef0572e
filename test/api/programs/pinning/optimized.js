// Each test for a lost buffer, once V8 has optimized it for ordinary and resizable ones alike. Needs --allow-natives-syntax.
import assert from 'node:assert/strict';
import { isIntact } from '../../../../dist/btl/memory/copies.js';
import { convertorOf, convertorOfParts } from '../../../../dist/lib/data/convertor.js';

const LENGTH = 500;
const prepare = new Function('f', '%PrepareFunctionForOptimization(f)');
const optimize = new Function('f', '%OptimizeFunctionOnNextCall(f)');
const spanOf = (bytes) => ({ bytes, offset: 0, length: LENGTH });
const inParts = (bytes) => convertorOfParts([bytes, bytes]);

for (const [wrap, test] of [
  [spanOf, isIntact],
  [convertorOf, convertorOf(new Uint8Array()).intact],
  [(bytes) => inParts(bytes).scatter, inParts(new Uint8Array()).scatter.intact],
]) {
  const buffers = [{}, { maxByteLength: LENGTH }, {}].map((options) => new ArrayBuffer(LENGTH, options));
  const subjects = buffers.map((buffer) => wrap(new Uint8Array(buffer, 0, LENGTH)));
  structuredClone(buffers[2], { transfer: [buffers[2]] });
  const check = () =>
    assert.deepEqual(
      subjects.map((subject) => test.call(subject, subject)),
      [true, true, false],
    );
  prepare(test);
  for (let round = 0; round < 100; round++) check();
  optimize(test);
  check();
}
