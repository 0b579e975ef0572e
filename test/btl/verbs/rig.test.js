import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import t from 'tap';
import { root, run } from '../../support/run.js';
import { skipSoftRoce } from '../../support/soft-roce.js';

t.test('ci/soft-roce stands in for its command', { skip: skipSoftRoce() }, async (t) => {
  const cwd = mkdtempSync(`${tmpdir()}/it's a, folder-`);
  t.teardown(() => rmSync(cwd, { recursive: true }));
  const words = ['two words', '', `'"$(echo no)\n\\`, 'é'];
  const script = 'printf "[%s]" "$@" "$WORD"; cat >&2; ls /sys/class/infiniband > devices; exit 7';
  const options = { cwd, env: { WORD: '$x y' }, input: 'the input' };
  const { status, stdout, stderr } = await run(
    `${root}ci/soft-roce`,
    ['sh', '-c', script, 'sh', ...words],
    options,
  );
  t.strictSame(
    [status, stdout, stderr],
    [7, [...words, '$x y'].map((word) => `[${word}]`).join(''), 'the input'],
  );
  t.match(readFileSync(`${cwd}/devices`, 'utf8'), /\w/, 'it saw a device, and its file is kept');
});
