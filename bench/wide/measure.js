// Has the contenders take turns at the rows. A result is a row and each contender's `microseconds`, by round.
import { inTurn, median } from '../rounds.js';
import { contendersOf, HAWSER, OTHER, peersOf } from './contenders.js';
import { withJobs } from './job.js';
import { profile } from './profile.js';

/** The share of a turn that first runs untimed, while caches fill and the woken ranks find a CPU each. */
const LEAD_IN = 0.25;
/** The share of a turn that warms up a row which will not be timed. */
const GLANCE = 0.2;

/** Sizes a job's turns, so that each takes about the same time. */
export class Pace {
  #steps = new Map();

  constructor(job, turnSeconds) {
    this.job = job;
    this.turnSeconds = turnSeconds;
  }

  /** Takes a turn, and gives the microseconds of one operation. */
  async time(row) {
    const turnSeconds = this.turnSeconds * row.turnShare;
    for (;;) {
      const steps = this.#steps.get(row) ?? 1;
      const seconds = await this.job.run(row, Math.ceil(steps * LEAD_IN), steps);
      if (seconds === undefined) return undefined;
      const fitting = Math.ceil((steps * turnSeconds) / seconds);
      this.#steps.set(row, Math.max(1, Math.min(fitting, 30 * steps)));
      if (seconds >= turnSeconds / 4) return microsecondsOf(row, steps, seconds);
    }
  }
}

function microsecondsOf(row, steps, seconds) {
  return (1e6 * seconds) / steps / row.operations;
}

function wantedFor(row, { mainPeerOnly }) {
  return [HAWSER, ...peersOf(row).slice(0, mainPeerOnly ? 1 : undefined), OTHER];
}

function emptyResult(row, contenders, options) {
  const wanted = wantedFor(row, options);
  const names = contenders.map(({ name }) => name).filter((name) => wanted.includes(name));
  return { row, microseconds: Object.fromEntries(names.map((name) => [name, []])) };
}

/** Every round goes through all the rows, so that no row has the process to itself. */
async function takeTurns(results, rounds, time, { progress = (text) => process.stderr.write(text) }) {
  progress(`${results[0].row.setting}, ${results.length} rows `);
  for (let round = 0; round < rounds; round++) {
    for (const { row, microseconds } of results) {
      for (const name of inTurn(Object.keys(microseconds), round)) {
        const taken = await time(name, row);
        if (taken === undefined) delete microseconds[name];
        else microseconds[name].push(taken);
      }
    }
    progress('.');
  }
  progress('\n');
}

/** @param mix The rows that Hawser runs first, so that V8 compiles it for all of them, whichever are timed. */
export async function measureOn(jobs, rows, mix, options) {
  const paces = new Map(jobs.map((job) => [job.name, new Pace(job, options.turnSeconds)]));
  const warming = mix.map((row) => (rows.includes(row) ? row : { ...row, turnShare: GLANCE }));
  for (const { name } of jobs.filter(({ hasJit }) => hasJit)) {
    for (let pass = 0; pass < options.warmUps; pass++) {
      for (const row of warming) await paces.get(name).time(row);
    }
  }
  const results = rows.map((row) => emptyResult(row, jobs, options));
  await takeTurns(results, options.rounds, (name, row) => paces.get(name).time(row), options);
  if (options.profileFolder === undefined) return results;
  for (const result of results) {
    const { row, microseconds } = result;
    const steps = Math.ceil((1e6 * options.profileSeconds) / median(microseconds[HAWSER]) / row.operations);
    result.profile = await profile(jobs[0], row, steps, options.profileFolder);
  }
  return results;
}

/** Each turn is a new job. That is slow, so there are half as many rounds. */
async function measureCold(contenders, rows, options) {
  const inNewJob = (name, use) =>
    withJobs(
      contenders.filter((contender) => contender.name === name),
      ([job]) => use(job),
    );
  const time = async (name, row) =>
    microsecondsOf(row, row.firstSteps, await inNewJob(name, (job) => job.run(row, 0, row.firstSteps)));
  const results = rows.map((row) => emptyResult(row, contenders, options));
  await takeTurns(results, Math.ceil(options.rounds / 2), time, options);
  if (options.profileFolder === undefined) return results;
  for (const result of results) {
    const { row } = result;
    result.profile = await inNewJob(HAWSER, (job) =>
      profile(job, row, row.firstSteps, options.profileFolder),
    );
  }
  return results;
}

export async function measure(rows, mix, options) {
  const results = [];
  for (const setting of new Set(rows.map((row) => row.setting))) {
    const [chosen, mixed] = [rows, mix].map((some) => some.filter((row) => row.setting === setting));
    const contenders = contendersOf(setting, options.against).filter(({ name }) =>
      chosen.some((row) => wantedFor(row, options).includes(name)),
    );
    const measured =
      chosen[0].firstSteps === undefined
        ? withJobs(contenders, (jobs) => measureOn(jobs, chosen, mixed, options))
        : measureCold(contenders, chosen, options);
    results.push(...(await measured));
  }
  return results;
}
