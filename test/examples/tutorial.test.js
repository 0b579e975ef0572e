import t from 'tap';
import { programsOf } from '../support/manual.js';
import { hawser } from '../support/run.js';

for (const { file, source, command, stdout } of ['tutorial', 'overlap', 'windows'].flatMap(programsOf)) {
  t.test(command, async (t) => {
    const cwd = t.testdir({ [file]: source });
    t.same(await hawser(command.split(' ').slice(2), { cwd }), {
      status: 0,
      signal: null,
      stdout,
      stderr: '',
    });
  });
}
