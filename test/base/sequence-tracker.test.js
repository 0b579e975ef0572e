import fc from 'fast-check';
import t from 'tap';
import { SequenceTracker } from '../../dist/lib/base/sequence-tracker.js';
import { highWord, readSize, unwrap } from '../../dist/lib/pml/wire.js';

const seeded = { seed: 1, numRuns: 300 };

t.test('a tracker is a set, kept as merged intervals', async (t) => {
  const starts = fc.constantFrom(0, 2 ** 31 - 20, 2 ** 32 - 20);
  const property = fc.property(starts, fc.array(fc.nat(40), { maxLength: 120 }), (start, steps) => {
    const tracker = new SequenceTracker(start);
    const model = new Set();
    const missingFrom = (number) => (model.has(number) ? missingFrom(number + 1) : number);
    return steps.every((step) => {
      const isNew = !model.has(start + step);
      model.add(start + step);
      const numbers = Array.from({ length: 43 }, (_, index) => start + index);
      return (
        tracker.add(start + step) === isNew &&
        numbers.every((n) => tracker.has(n) === model.has(n) && tracker.missingFrom(n) === missingFrom(n)) &&
        tracker.runs.every((edge, index) => edge > (tracker.runs[index - 1] ?? tracker.next))
      );
    });
  });
  t.doesNotThrow(() => fc.assert(property, seeded));
});

t.test('a counter is recovered from its low 32 bits, either side of a wrap', async (t) => {
  const property = fc.property(fc.nat(2 ** 20), fc.integer({ min: -5000, max: 5000 }), (laps, distance) => {
    const near = laps * 2 ** 31 + 7;
    return unwrap((near + distance) | 0, near) === near + distance;
  });
  t.doesNotThrow(() => fc.assert(property, seeded));
});

t.test('sizes keep all their bits on the wire', async (t) => {
  for (const size of [0, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1, 2 ** 32, 2 ** 40 + 5, Number.MAX_SAFE_INTEGER]) {
    t.equal(readSize(Int32Array.of(size, highWord(size)), 0), size);
  }
});
