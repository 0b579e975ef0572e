// In a guest, since this changes a setting of the whole kernel.
import t from 'tap';
import { cli } from '../../support/run.js';
import { skipGuests, softRoceGuest } from '../../support/soft-roce.js';

t.test(
  'under Yama, ranks that are cousins copy directly where it allows',
  { skip: skipGuests() },
  async (t) => {
    const guest = await softRoceGuest(t);
    const job = [process.execPath, cli, 'run', '-n', '2', '--btl', 'sm', 'sh', '-c', '"$@"; exit', 'sh'];
    const rank = [process.execPath, 'test/btl/sm/programs/exchange.js'];
    for (const [scope, allowed] of [
      [1, true],
      [2, false],
    ]) {
      await guest.shell(`echo ${scope} >/proc/sys/kernel/yama/ptrace_scope`);
      const { stdout, stderr } = await guest.run('setpriv', [
        '--bounding-set',
        '-sys_ptrace',
        ...job,
        ...rank,
      ]);
      t.equal(stderr, '');
      const [sender, receiver] = JSON.parse(stdout);
      t.same([sender.puts > 0, receiver.gets > 0], [allowed, allowed], `scope ${scope}`);
    }
  },
);
