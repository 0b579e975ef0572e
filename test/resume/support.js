import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { hawserProgram } from '../launcher/support.js';
import { hawser, root } from '../support/run.js';

export const programs = `${root}test/resume/programs`;
export const modes = { 'without --recover': [], 'under --recover': ['--recover'] };

export const walk = (to) => [`${programs}/walk.js`, ...(to === undefined ? [] : ['--to', `${to}`])];

/** The arguments of `hawser` for a job that resumes. */
export const resuming = (ranks, saved, ...rest) => [
  'run',
  '-n',
  `${ranks}`,
  '--checkpoint-dir',
  saved,
  '--resume',
  ...rest,
];

export const resume = (...args) => hawser(resuming(...args));

/** As `hawserProgram`, with `tried`, which prints what each rank's call came to. */
export function trying(t, source, early) {
  const tried = `const tried = async (call) => {
    let outcome = 'ok';
    try { await call(); } catch (error) { outcome = error.code + ': ' + error.message; }
    const outcomes = new Set(world.gatherValueSync(outcome));
    if (world.rank === 0) console.log([...outcomes].join(' | '));
  };`;
  return hawserProgram(t, `${tried}\n${source}`, early);
}

export const generation = (saved, number) => join(saved, `hawser-generation-${number}`);

/** The names in a folder, without their "hawser-". A recovering job's own folder goes soon after the job does. */
export function namesIn(saved) {
  const names = readdirSync(saved).filter((name) => /^hawser-(generation|partial)-/.test(name));
  return names.map((name) => name.slice('hawser-'.length)).sort();
}

/** A digest of each file of each generation. */
export function contentsOf(saved) {
  return namesIn(saved).flatMap((name) => {
    const path = join(saved, `hawser-${name}`);
    return readdirSync(path).map((file) => {
      const digest = createHash('sha256')
        .update(readFileSync(join(path, file)))
        .digest('hex');
      return `${basename(path)}/${file} ${digest}`;
    });
  });
}
