import fc from 'fast-check';
import { CALLS, TYPES } from './model.js';

/** The bytes from each rank, or for each part, in bands that reach every algorithm. */
export const BANDS = {
  short: fc.oneof(fc.constantFrom(0, 1, 8), fc.integer({ min: 0, max: 1100 })),
  medium: fc.integer({ min: 4_000, max: 40_000 }),
  long: fc.integer({ min: 66_000, max: 700_000 }),
};

export function specs(bytes, calls = CALLS) {
  return fc.record({
    call: fc.constantFrom(...calls),
    type: fc.nat(TYPES.length - 1),
    // A negative number stands for the operator that does not commute.
    op: fc.integer({ min: -4, max: 9 }),
    root: fc.nat(1000),
    layout: fc.constantFrom('none', 'counts', 'offsets'),
    inPlace: fc.boolean(),
    sections: fc.boolean(),
    seed: fc.integer(),
    bytes,
  });
}
