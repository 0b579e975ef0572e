// node --test mean.test.mjs
// For vitest, import `test` from 'vitest'.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runRanks } from 'hawser/testing';

const program = new URL('mean.mjs', import.meta.url);
const numbers = Float64Array.of(1, 2, 3, 4, 5);

test('every rank gets the mean', async ({ signal }) => {
  const { results } = await runRanks(3, program, { args: [numbers], signal });
  assert.deepEqual(results, [3, 3, 3]);
});

test('a bad link changes nothing', async ({ signal }) => {
  const flags = ['--btl', 'tcp', '--faults', 'drop=20%,corrupt=20%'];
  const { results } = await runRanks(2, program, { args: [numbers], flags, signal });
  assert.deepEqual(results, [3, 3]);
});

test('the rank that has a NaN refuses it', async ({ signal }) => {
  await assert.rejects(runRanks(2, program, { args: [[1, NaN]], signal }), { name: 'RangeError', rank: 1 });
});
