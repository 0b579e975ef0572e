import { readFileSync } from 'node:fs';
import t from 'tap';
import { page, withCurrentTable } from '../../ci/settings-page.js';
import { root } from '../support/run.js';

const text = readFileSync(page, 'utf8');

t.test('the table of settings is current', async (t) => {
  t.equal(text, withCurrentTable(text), 'if not, run "npm run docs:settings"');
});

t.test('the page lists exactly the error codes that exist', async (t) => {
  const declared = readFileSync(`${root}lib/base/errors.ts`, 'utf8').match(/(?<=\| ')HAWSER_\w+/g);
  const listed = text.split('## Error codes')[1].match(/(?<=^\| `)HAWSER_\w+/gm);
  t.strictSame(listed, declared.sort());
});
