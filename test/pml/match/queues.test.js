import fc from 'fast-check';
import t from 'tap';
import { PostedQueue, UnexpectedQueue } from '../../../dist/lib/pml/match/queues.js';
import { ANY_SOURCE, ANY_TAG } from '../../../dist/lib/pml/pml.js';

const tags = [0, 1, 2, 3, 2 ** 31 - 1];
const envelope = fc.record({ peer: fc.nat(4), tag: fc.constantFrom(...tags) });
const pattern = fc.record({
  peer: fc.constantFrom(0, 1, 2, 3, 4, ANY_SOURCE),
  tag: fc.constantFrom(...tags, ANY_TAG),
});
const matches = (want, have) =>
  [have.peer, ANY_SOURCE].includes(want.peer) && [have.tag, ANY_TAG].includes(want.tag);

/** Adds outnumber removals, so that the queue outgrows its scan and is indexed. */
function agreesWithList(Queue, entries, queries, fits, takeFrom) {
  const step = fc.oneof(
    { weight: 5, arbitrary: fc.record({ add: entries }) },
    { weight: 3, arbitrary: fc.record({ take: queries }) },
    { weight: 1, arbitrary: fc.record({ cancel: fc.nat() }) },
  );
  return fc.property(fc.array(step, { minLength: 100, maxLength: 300 }), (steps) => {
    const queue = new Queue();
    const list = [];
    for (const { add, take, cancel } of steps) {
      if (add) queue.add(list[list.push({ ...add }) - 1]);
      const entry = take ? list.find((each) => fits(each, take)) : list[cancel % list.length];
      if (take && takeFrom(queue, take) !== entry) return false;
      if (entry && !take) queue.remove(entry);
      if (entry) list.splice(list.indexOf(entry), 1);
    }
    return queue.toArray().every((entry, index) => entry === list[index]);
  });
}

t.test('a message takes the oldest receive that matches it', async (t) => {
  const take = (queue, { peer, tag }) => queue.take(peer, tag);
  t.doesNotThrow(() => fc.assert(agreesWithList(PostedQueue, pattern, envelope, matches, take), { seed: 2 }));
});

t.test('a receive takes the oldest message that matches it', async (t) => {
  const take = (queue, { peer, tag }) => {
    const message = queue.find(peer, tag);
    if (message) queue.remove(message);
    return message;
  };
  const property = agreesWithList(
    UnexpectedQueue,
    envelope,
    pattern,
    (have, want) => matches(want, have),
    take,
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 3 }));
});
