// A plain model of MPI's matching, which judges a finished run from what its programs saw.
import assert from 'node:assert/strict';
import { ANY_SOURCE, ANY_TAG } from '../../dist/lib/pml/pml.js';

export function matches(pattern, message) {
  return (
    pattern.context === message.context &&
    (pattern.source === ANY_SOURCE || pattern.source === message.source) &&
    (pattern.tag === ANY_TAG || pattern.tag === message.tag)
  );
}

/**
 * Messages from one rank never overtake each other, and a message goes to the first receive posted for it.
 * So, taking receives in the order posted, each must have got the first message left from its source.
 *
 * @param messages Sent to this rank and not withdrawn, in the order sent.
 * @param receives In the order posted. `outcome` is received, truncated, probed, withdrawn or orphaned.
 */
export function checkMatching(rank, messages, receives) {
  const left = [...messages];
  for (const [index, receive] of receives.entries()) {
    const { outcome, status } = receive;
    const label = `rank ${rank}, receive ${index} (${outcome}, source ${receive.source}, tag ${receive.tag})`;
    if (outcome === 'withdrawn') {
      const overtaker = receives.slice(index + 1).find((later) => {
        return (
          later.status && later.doneAt < receive.doneAt && matches(receive, { ...later, ...later.status })
        );
      });
      assert(!overtaker, `${label}: a later receive took its message`);
      continue;
    }
    if (outcome === 'orphaned') {
      const missed = left.find((message) => message.source !== rank && matches(receive, message));
      assert(!missed, `${label}: failed although message ${missed?.id} was sent to it`);
      continue;
    }

    const message = left.find((each) => each.source === status.source && matches(receive, each));
    assert(message, `${label}: got a message that was never sent, or got one twice`);
    assert.equal(status.tag, message.tag, `${label}: overtook message ${message.id}`);
    if (outcome === 'truncated') {
      assert(message.length > receive.room, `${label}: message ${message.id} fitted`);
    } else {
      assert.equal(status.bytes, message.length, `${label}: wrong length for message ${message.id}`);
    }
    if (outcome === 'probed') continue;
    if (outcome === 'received') receive.checkContents(message.id, label);
    if (message.mode === 'synchronous') {
      assert(receive.postedAt < message.doneAt, `${label}: synchronous message ${message.id} did not wait`);
    }
    left.splice(left.indexOf(message), 1);
  }
  assert.deepEqual(
    left.map(({ id }) => id),
    [],
    `rank ${rank} never got some messages`,
  );
}
