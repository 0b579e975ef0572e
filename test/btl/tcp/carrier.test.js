// Interfaces that have an address but no carrier when the job starts.
import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { Stream } from './stream.js';

const skip = skipHosts();

for (const unplugged of [['a'], ['b'], ['a', 'b']]) {
  t.test(
    `a link unplugged at ${unplugged} is used once it is plugged in, without a word`,
    { skip },
    async (t) => {
      const rig = await testHosts(t);
      for (const name of unplugged) await rig.setCarrier(name, 1, false);
      await rig.a.shell('ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0');
      const stream = new Stream(rig);
      await stream.advance();
      t.equal(stream.bytesSent('net1'), 0);
      for (const name of unplugged) await rig.setCarrier(name, 1, true);
      await stream.carries('net1');
      t.match(await stream.stop(), { status: 0, stderr: /^$/ });
    },
  );
}

t.test('--iface may name a link that is not plugged in yet', { skip }, async (t) => {
  const rig = await testHosts(t, { families: [4, 6] });
  await rig.setCarrier('b', 1, false);
  const stream = new Stream(rig, ['--iface', 'net1']);
  await stream.until(() => stream.railNews(0).includes('net1 down'));
  await rig.setCarrier('b', 1, true);
  await stream.carries('net1');
  t.equal(stream.bytesSent('net0'), 0);
  t.match(await stream.stop(), { status: 0 });
});
