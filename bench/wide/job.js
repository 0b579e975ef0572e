// A contender's job, which lives across turns. Between them each rank sleeps in a read of its own FIFO.
//
// A rank's last arguments are the folder of the FIFOs, the bytes of its large array and of the longest message. A turn is one line:
//   PATTERN FORM CONTENT OP BYTES SLOTS WIDTH OFFSET ROOT X Y Z UNTIMED-STEPS STEPS [PROFILE-PATH]
// Rank 0 prints a line once all ranks are ready, and the seconds of each turn once all have checked their data.
// In place of seconds, a checkout that lacks the row's calls prints `missing`.
// A rank that finds wrong data ends the job.
import { spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { env, explain, output, root } from '../commands.js';
import { OTHER } from './contenders.js';
import { ARENA_BYTES, MAX_BYTES } from './rows.js';

const PATIENCE_SECONDS = 120;

class Job {
  #fifos = [];
  #child;
  #ended;
  #lines;
  #errors = '';

  constructor(contender) {
    Object.assign(this, contender);
  }

  async start() {
    const folder = mkdtempSync(join(tmpdir(), 'hawser-wide-'));
    try {
      const paths = Array.from({ length: this.ranks }, (_, rank) => join(folder, String(rank)));
      await output('mkfifo', ...paths);
      // For reading too, or this would wait for the rank.
      this.#fifos = paths.map((path) => openSync(path, 'r+'));
      const [program, ...args] = [...(await this.command(folder)), folder, ARENA_BYTES, MAX_BYTES].map(
        String,
      );
      this.#child = spawn(program, args, { cwd: root, env, stdio: ['ignore', 'pipe', 'pipe'] });
      this.#child.on('error', (error) => (this.#errors += explain(error, program).message));
      this.#child.stderr.setEncoding('utf8').on('data', (text) => (this.#errors += text));
      this.#ended = new Promise((resolve) => this.#child.on('close', resolve));
      this.#lines = createInterface(this.#child.stdout)[Symbol.asyncIterator]();
      await this.#answer('its start');
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** The seconds that `steps` steps of a row take, after some untimed ones. Undefined if another checkout lacks its calls. */
  run(
    { id, pattern, form, content, op, bytes, slots, width, offset, root, shape },
    untimed,
    steps,
    profilePath,
  ) {
    const words = [pattern, form, content, op, bytes, slots, width, offset, root, ...shape, untimed, steps];
    if (profilePath !== undefined) words.push(encodeURIComponent(profilePath));
    for (const fifo of this.#fifos) writeSync(fifo, `${words.join(' ')}\n`);
    return this.#answer(id);
  }

  /** The end of its FIFO makes a rank leave. */
  async stop({ kill }) {
    for (const fifo of this.#fifos.splice(0)) closeSync(fifo);
    if (kill) this.#child?.kill();
    await this.#patiently(this.#ended);
  }

  async #answer(occasion) {
    const { value } = await this.#patiently(this.#lines.next());
    if (value === 'missing' && this.name === OTHER) return undefined;
    if (/^\d[\d.e+-]*$/.test(value)) return Number(value);
    await this.stop({ kill: value !== undefined });
    throw new Error(`${this.name} failed at ${occasion}:\n${value ?? ''}${this.#errors}`);
  }

  async #patiently(promise) {
    const timer = setTimeout(() => {
      this.#errors += `it gave no answer in ${PATIENCE_SECONDS} s\n`;
      this.#child.kill();
    }, 1000 * PATIENCE_SECONDS);
    try {
      return await promise;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Starts a job for each contender, and ends them all after `use`. */
export async function withJobs(contenders, use) {
  const jobs = contenders.map((contender) => new Job(contender));
  let failed = true;
  try {
    for (const job of jobs) await job.start();
    const result = await use(jobs);
    failed = false;
    return result;
  } finally {
    await Promise.all(jobs.map((job) => job.stop({ kill: failed })));
  }
}
