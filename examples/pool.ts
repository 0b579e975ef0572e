// A task pool finds Mersenne primes. The tests differ greatly in length, and each goes to whichever rank is free.
//   hawser run -n 4 examples/pool.ts [--up-to 2300]
import { parseArgs } from 'node:util';
import { init, withPool } from 'hawser';
import { wholeNumber } from './support/options.js';

function* primesUpTo(limit: number): Generator<number> {
  const composite = new Uint8Array(limit + 1);
  for (let number = 2; number <= limit; number++) {
    if (composite[number]) continue;
    yield number;
    for (let multiple = number * number; multiple <= limit; multiple += number) composite[multiple] = 1;
  }
}

/** The Lucas-Lehmer test of 2^exponent - 1. */
function lucasLehmer(exponent: number): { exponent: number; prime: boolean } {
  const candidate = (1n << BigInt(exponent)) - 1n;
  let residue = 4n;
  for (let step = 2; step < exponent; step++) residue = (residue * residue - 2n) % candidate;
  return { exponent, prime: exponent === 2 || residue === 0n };
}

const { values: flags } = parseArgs({ options: { 'up-to': { type: 'string', default: '2300' } } });
const limit = wholeNumber('up-to', flags['up-to'], 2);

await withPool(await init(), { lucasLehmer }, async (pool) => {
  const results = await pool.map('lucasLehmer', primesUpTo(limit));
  const exponents = results.filter(({ prime }) => prime).map(({ exponent }) => exponent);
  console.log(`pool: ${results.length} tests on ${pool.workers} workers`);
  console.log(`pool: 2^p - 1 is prime for p = ${exponents.join(' ')}`);
});
