import t from 'tap';
import { checkSameBits, doomed, lastLine, programs, recovering } from './support.js';

t.test('sections are logged, replayed and restored to the same bits', async (t) => {
  const program = `${programs}/sections.js`;
  const { stdout } = await recovering(2, [program]);
  checkSameBits(t, await recovering(2, doomed([[11, 10], [25]], program)), lastLine(stdout));
});
