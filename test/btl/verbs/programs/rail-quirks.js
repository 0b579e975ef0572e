// The transport on the model adapter's quirks, with nothing above it. The arguments pick a check.
import assert from 'node:assert/strict';
import { native } from '../../../../dist/btl/verbs/native.js';
import { alloc } from '../../../../dist/lib/base/alloc.js';
import { pattern } from '../../../support/pattern.js';
import { fabric, runChecks, same, spyOn } from './common.js';
import { spanOf, withJob } from './ranks.js';

const LENGTH = 64 * 1024;

/** Leaves a put of rank 0's inside the adapter, and its key dead. `end` then gives up on it. */
function checkLatePut(end) {
  withJob(2, {}, (job, a, b) => {
    job.greet();
    const [target, next] = [new Uint8Array(LENGTH), new Uint8Array(LENGTH)];
    const region = b.railTo(0).expose(spanOf(target), 'write');
    fabric.holdWrites('*', LENGTH);
    const put = a.railTo(1).put(spanOf(pattern(LENGTH, 1)), region.key, 0, () => {});
    job.until(() => fabric.counts().heldWrites > 0);
    end(put, region);
    assert(region.close());
    const again = b.railTo(0).expose(spanOf(target), 'write');
    assert.deepEqual(again.key, region.key, 'the adapter issued the same key');
    fabric.releaseWrites();
    job.pass(100);
    job.greet();
    assert(same(target, next), 'the old put did not land');
    assert(job.transfer('put', spanOf(pattern(LENGTH, 2)), again.key) && same(target, pattern(LENGTH, 2)));
  });
}

await runChecks({
  'closed connections'() {
    withJob(2, { HAWSER_VERBS_RECEIVE_BUFFERS: '4', HAWSER_VERBS_MAX_SEND_SIZE: '2K' }, (job, a, b) => {
      for (let round = 0; round < 10; round++) {
        job.greet();
        a.railTo(1).connector.restart();
        b.railTo(0).connector.restart();
        job.pass(150);
      }
      job.send(0, 1, 1, pattern(2048, 1));
      job.until(() => b.frames.length === 1);
      job.until(() => fabric.counts().calls.destroy_qp >= 40);
      assert.equal(fabric.counts().lostReceives, 0);
    });
  },

  'a held answer'() {
    withJob(2, {}, (job, a, b) => {
      const joins = spyOn(native, 'connect');
      a.railTo(1).connector.want();
      job.until(() => joins.calls.length > 0);
      // Rank 1 has begun to join, and does not learn that it has finished.
      b.busy = true;
      job.pass(100);
      assert.equal(joins.calls.length, 1, 'rank 0 has had no answer');
      b.busy = false;
      job.greet();
      assert.deepEqual([joins.calls.length, fabric.counts().droppedByPeer], [2, 0]);
      joins.stop();
    });
  },

  'no windows'() {
    withJob(2, {}, (job, a, b) => {
      const target = alloc(Uint8Array, LENGTH);
      for (let id = 0; id < 3; id++) {
        const region = b.railTo(0).expose(spanOf(target), 'write');
        assert(job.transfer('put', spanOf(pattern(LENGTH, id)), region.key) && region.close());
        assert(same(target, pattern(LENGTH, id)));
      }
    });
  },

  checksums() {
    const envOf = (rank) => (rank < 2 ? { HAWSER_VERBS_CHECKSUM: '0' } : {});
    withJob(3, envOf, (job, a, b, c) => {
      const rails = [a.railTo(1), b.railTo(0), a.railTo(2), c.railTo(0)];
      assert.deepEqual(
        rails.map(({ record }) => record.needsChecksum),
        [false, false, true, true],
      );
    });
  },

  'a cancelled put': () => checkLatePut((put) => put.cancel()),

  'an abandoned key': () => checkLatePut((put, region) => region.abandon()),
});
