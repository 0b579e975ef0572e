// For strace: 8-byte frames to and fro, between two marks.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { sendFrame } from '../../../support/frames.js';
import { headerOf, withJob } from './ranks.js';

const rounds = Number(process.argv[2]);
withJob(2, {}, (job, ...ranks) => {
  job.greet();
  job.pass(50);
  const [header, payload] = [headerOf(1), new Uint8Array(8)];
  existsSync('/first-mark');
  for (let round = 1; round <= rounds; round++) {
    for (const [from, to] of [
      [0, 1],
      [1, 0],
    ]) {
      assert(sendFrame(ranks[from].railTo(to), header, payload, 0, payload.length));
      while (ranks[to].frames.length < round) ranks[to].btl.poll();
    }
  }
  existsSync('/last-mark');
});
