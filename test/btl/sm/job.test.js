import t from 'tap';
import { cli, run } from '../../support/run.js';
import { forbidder, unshared } from './confine.js';

const PROGRAM = [process.execPath, 'test/btl/sm/programs/exchange.js'];
const JOB = [process.execPath, cli, 'run', '-n', '2', '--iface', 'lo'];

const runLine = ([command, ...args]) => run(command, args);

/** Says whether the sender put and the receiver got, and what carried the bytes. */
async function exchange(t, line) {
  const { status, stdout, stderr } = await runLine(line);
  t.same({ status, stderr }, { status: 0, stderr: '' });
  const [sender, receiver] = JSON.parse(stdout);
  return { put: sender.puts > 0, get: receiver.gets > 0, by: receiver.used.join() };
}

t.test('put and get carry long messages', async (t) => {
  t.same(await exchange(t, [...JOB, ...PROGRAM]), { put: true, get: true, by: 'sm' });
});

t.test('messages up to 1 MiB are each copied straight across, and whole', async (t) => {
  const { status, stdout, stderr } = await runLine([
    ...JOB,
    process.execPath,
    'test/btl/sm/programs/mid-sizes.js',
  ]);
  t.same({ status, stderr }, { status: 0, stderr: '' });
  const { messages, gets } = JSON.parse(stdout);
  t.ok(gets >= messages, `${gets} gets for ${messages} messages`);
});

t.test('where the system forbids copies, the ring carries them', async (t) => {
  const forbid = forbidder(t);
  const neither = forbid('process_vm_readv', 'process_vm_writev');
  // A put whose share was taken back is counted before the system can refuse it.
  t.has(await exchange(t, [...neither, ...JOB, ...PROGRAM]), { get: false, by: 'sm' });
  t.has(await exchange(t, [...forbid('process_vm_readv'), ...JOB, ...PROGRAM]), { get: false, by: 'sm' });
  t.has(await exchange(t, [...forbid('process_vm_writev'), ...JOB, ...PROGRAM]), { get: true, by: 'sm' });
  t.match(
    (await runLine([...neither, process.execPath, cli, 'info'])).stdout,
    /process_vm_readv fails with EPERM[^]*seccomp/,
  );
});

t.test('without memfd_create, tcp stands in unless sm was demanded', async (t) => {
  const job = [...forbidder(t)('memfd_create'), ...JOB];
  t.has(await exchange(t, [...job, ...PROGRAM]), { by: 'tcp' });
  t.match(await runLine([...job, '--btl', 'sm', ...PROGRAM]), { status: 1, stderr: /memfd_create \(EPERM/ });
});

const mounts = unshared('--mount');
t.test('/dev/shm may be full or absent', { skip: mounts.skip }, async (t) => {
  for (const setUp of [
    'mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full',
    'exec 3</dev/null && mount -t tmpfs none /dev && touch /dev/null && mount --no-canonicalize --bind /proc/self/fd/3 /dev/null',
  ]) {
    const line = [...mounts.prefix, 'sh', '-c', `${setUp} && exec "$@"`, 'sh', ...JOB, ...PROGRAM];
    t.has(await exchange(t, line), { by: 'sm' });
  }
});

const pids = unshared('--pid', '--fork', '--kill-child');
t.test('ranks may each have their own pid namespace', { skip: pids.skip }, async (t) => {
  t.same(await exchange(t, [...JOB, ...pids.prefix, ...PROGRAM]), { put: false, get: false, by: 'sm' });
});
