// Rewrites the table in docs/settings.md from the settings themselves.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { flagOf, settingsTable, variableOf } from '../dist/lib/settings/table.js';

export const page = new URL('../docs/settings.md', import.meta.url);

const HEAD = '| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n';
const cell = (text) => text.replaceAll('|', '\\|');

export function withCurrentTable(text) {
  const rows = Object.entries(settingsTable).map(([key, { argument, help, default: initial }]) => {
    const flag = argument === undefined ? flagOf(key) : `${flagOf(key)} ${argument}`;
    const cells = [`\`${flag}\``, `\`${variableOf(key)}\``, initial ?? '', help];
    return `| ${cells.map(cell).join(' | ')} |\n`;
  });
  const [before, after] = text.split(HEAD);
  return before + HEAD + rows.join('') + after.replace(/^(\|.*\n)*/, '');
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(page, withCurrentTable(readFileSync(page, 'utf8')));
}
