import { root } from '../../support/run.js';

/** Runs programs/stream.js between the hosts a and b, and follows its reports. */
export class Stream {
  /** Each rank's latest. */
  reports = [];
  #job;
  #waiters = new Set();

  constructor(rig, flags = []) {
    this.#job = rig.launch(['--host', 'a,b', ...flags, `${root}test/btl/tcp/programs/stream.js`], {
      input: null,
    });
    const { stdout, stderr } = this.#job.child;
    let partial = '';
    stdout.on('data', (text) => {
      const lines = (partial + text).split('\n');
      partial = lines.pop();
      for (const line of lines) this.#note(JSON.parse(line));
    });
    stderr.on('data', () => this.#note());
  }

  get finished() {
    return this.#job.finished;
  }

  /** What Hawser has said of rails, as rank 0 or 1 sees them. */
  railNews(rank) {
    const lines = this.#job.output.stderr.matchAll(/rail tcp\/(\w+) to rank (\d) is (down|up)/g);
    return [...lines]
      .filter(([, , peer]) => peer !== String(rank))
      .map(([, device, , state]) => `${device} ${state}`);
  }

  bytesSent(device) {
    return this.reports[0]?.rails.find((rail) => rail.device === device)?.bytesSent ?? 0;
  }

  order(line) {
    this.#job.child.stdin.write(`${line}\n`);
  }

  async until(condition) {
    if (condition()) return;
    const met = new Promise((resolve) => this.#waiters.add({ condition, resolve }));
    const ended = await Promise.race([met, this.finished]);
    if (ended !== undefined) throw new Error(`the job ended while waiting for ${condition}: ${ended.stderr}`);
  }

  /** Waits for more rounds, which were surely begun after this call. */
  advance(rounds = 3) {
    const goal = (this.reports[0]?.round ?? 0) + rounds;
    return this.until(() => this.reports[0]?.round >= goal && this.reports[1] !== undefined);
  }

  /** Waits until rank 0 has sent a few more fragments on a link. */
  carries(device) {
    const goal = this.bytesSent(device) + 2 ** 20;
    return this.until(() => this.bytesSent(device) > goal);
  }

  stop() {
    this.#job.child.stdin.end();
    return this.finished;
  }

  #note(report) {
    if (report !== undefined) this.reports[report.rank] = report;
    for (const waiter of this.#waiters) {
      if (waiter.condition() && this.#waiters.delete(waiter)) waiter.resolve();
    }
  }
}
