import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import t from 'tap';
import { guestImage, guestProblem, hostHasRdma } from '../../dist/lib/soft-roce/host.js';
import { hawser } from '../support/run.js';
import { skipGuests, skipSoftRoce } from '../support/soft-roce.js';

t.test('hawser soft-roce stands in for its command', { skip: skipSoftRoce() }, async (t) => {
  // The first use says that it fetches a kernel.
  if (!hostHasRdma()) await guestImage();
  const cwd = mkdtempSync(`${tmpdir()}/it's a, folder-`);
  t.teardown(() => rmSync(cwd, { recursive: true }));
  const words = ['two words', '', `'"$(echo no)\n\\`, 'é', '--pair', '--', '-h'];
  const script = 'printf "[%s]" "$@" "$WORD"; cat >&2; ls /sys/class/infiniband > devices; exit 7';
  const options = { cwd, env: { WORD: '$x y' }, input: 'the input' };
  const { status, stdout, stderr } = await hawser(['soft-roce', 'sh', '-c', script, 'sh', ...words], options);
  t.strictSame(
    [status, stdout, stderr],
    [7, [...words, '$x y'].map((word) => `[${word}]`).join(''), 'the input'],
  );
  t.match(readFileSync(`${cwd}/devices`, 'utf8'), /\w/, 'it saw a device, and its file is kept');
});

t.test('what is missing is named, with its cure', { skip: skipGuests() }, async (t) => {
  const folder = t.testdir({ file: '' });
  const boot = (env) => hawser(['soft-roce', '--pair', 'true'], { env });
  t.match(guestProblem(folder), 'apt-get install qemu-system-x86 busybox-static');
  // As on a machine that has never run apt-get update.
  writeFileSync(
    `${folder}/apt.conf`,
    `Dir::State "${folder}"; Dir::State::status "${folder}/file"; Dir::Cache "${folder}";`,
  );
  const noKernel = await boot({ XDG_CACHE_HOME: folder, APT_CONFIG: `${folder}/apt.conf` });
  t.match(noKernel, { status: 125, stderr: /knows no linux-image-amd64.*apt-get update/ });
  t.match(await boot({ XDG_CACHE_HOME: `${folder}/file` }), { status: 125, stderr: 'set XDG_CACHE_HOME' });
});
