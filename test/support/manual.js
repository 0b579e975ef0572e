import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { root } from './run.js';

export const readPage = (name) => readFileSync(`${root}docs/${name}.md`, 'utf8');

/** The whole programs of a page. Each has its command on its first line, and its output below it. */
export function programsOf(name) {
  const page = readPage(name);
  const programs = [...page.matchAll(/```[jt]s\n(\/\/ (npx hawser .*)\n[^]*?)```\n\n```text\n([^]*?)```/g)];
  assert.equal(
    programs.length,
    page.match(/```[jt]s\n/g).length,
    `a program in ${name}.md has no command or no output`,
  );
  return programs.map(([, source, command, stdout]) => ({
    file: command.split(' ').at(-1),
    source,
    command,
    stdout,
  }));
}
