// Uses a process manager with no stack above it, and prints what it learnt as one line of JSON.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createPoller } from '../../../dist/lib/base/epoll.js';
import { connectProcessManager } from '../../../dist/lib/bootstrap/pmi-select.js';

// Before joining, while the launcher's offer is still open.
const child = process.argv[2] === 'parent' && `${execFileSync(process.execPath, [process.argv[1]])}`.trim();

const poller = createPoller();
const bootstrap = connectProcessManager(poller);
if (bootstrap === undefined) {
  console.log('alone');
  process.exit(0);
}

/** Several requests long, with the characters that PMI's syntax uses. */
const cardOf = (rank) =>
  JSON.stringify({ hostId: `h${rank % 2}`, text: `${rank} a=b;\né `.repeat(200 + rank) });

function until(start) {
  let ended = false;
  start((error) => {
    assert.ifError(error);
    ended = true;
  });
  while (!ended) poller.wait(Infinity);
}

const { name, rank, size } = bootstrap;
bootstrap.publish(cardOf(rank));
until((done) => bootstrap.fence(done));
const learnt = {
  name,
  rank,
  size,
  secret: Buffer.from(bootstrap.secret()).toString('hex'),
  hostMap: bootstrap.hostMap(),
  singleHost: process.env.HAWSER_SINGLE_HOST,
  child,
};
until((done) => {
  bootstrap.leave(done);
  // A rank that is leaving still has to answer a peer that it has not met.
  for (let peer = 0; peer < size; peer++) assert.equal(bootstrap.lookup(peer), cardOf(peer));
});
bootstrap.close();
console.log(JSON.stringify(learnt));
