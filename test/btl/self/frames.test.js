import t from 'tap';
import { selfModule } from '../../../dist/btl/self/index.js';
import { openRank, pattern } from '../sm/harness.js';

t.test('frames wait for poll, up to a bound', async (t) => {
  const rank = openRank(t, 2, [], { module: selfModule });
  t.same(rank.btl.railsTo(1), []);
  t.ok(rank.btl.arm());
  const payload = pattern(rank.rail(2).record.maxSendSize);
  const ids = [];
  while (ids.length < 100 && rank.send(2, ids.length, payload)) ids.push(ids.length);
  t.ok(ids.length < 100);
  t.same(rank.frames, []);
  t.notOk(rank.btl.arm());
  rank.progress();
  t.ok(rank.frames.every((frame) => Buffer.compare(frame.payload, payload) === 0));
  t.same(rank.drain(), ids);
  t.same(rank.events, ['ready']);
  t.ok(rank.btl.arm());
});
