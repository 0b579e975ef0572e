// node --test examples/testing/mean.test.mjs
// For vitest, import `test` from 'vitest'.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runRanks } from 'hawser/testing';

const program = new URL('mean.mjs', import.meta.url);
const numbers = Float64Array.of(1, 2, 3, 4, 5);

test('every rank gets the mean', async () => {
  const { results } = await runRanks(3, program, { args: [numbers], timeoutMs: 60_000 });
  assert.deepEqual(results, [3, 3, 3]);
});

test('a bad link changes nothing', async () => {
  const flags = ['--btl', 'tcp', '--faults', 'drop=20%,corrupt=20%'];
  const { results } = await runRanks(2, program, { args: [numbers], flags, timeoutMs: 60_000 });
  assert.deepEqual(results, [3, 3]);
});

test('the rank that has a NaN refuses it', async () => {
  await assert.rejects(runRanks(2, program, { args: [[1, NaN]] }), { name: 'RangeError', rank: 1 });
});
