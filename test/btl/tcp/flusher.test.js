import t from 'tap';
import { root, run } from '../../support/run.js';

for (const ending of ['return', 'exit', 'worker']) {
  t.test(`a thread with bytes still to write ends cleanly: ${ending}`, async (t) => {
    const result = await run(process.execPath, [`${root}test/btl/tcp/programs/abandon.js`, ending]);
    t.has(result, { status: 0, stdout: '1\n', stderr: '' });
  });
}
