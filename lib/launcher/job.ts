import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../base/errors.js';
import { NO_DATA } from '../bootstrap/link-frames.js';
import type { EventFiles, FromRank, ToRank } from '../bootstrap/link-messages.js';
import { JobDiagnostics } from '../diagnostics/job.js';
import type { Settings } from '../settings/table.js';
import { explainLimit } from './agent/limits.js';
import { Agents } from './agents.js';
import { Ending, statusOfSignal } from './ending.js';
import { inBackground, InputFeed } from './input.js';
import { Inspection } from './inspection.js';
import type { FromAgent, RankExit } from './messages.js';
import type { JobOptions } from './options.js';
import { JobOutput } from './output/job-output.js';
import { inBatchJob } from './plan/allocation.js';
import type { Host, Placement } from './plan/placement.js';
import { Ranks, type Rank } from './ranks.js';
import { Roster } from './roster.js';
import { ReplayStore } from './replay-store.js';
import { watchSignals } from './signals.js';
import { StartQueue } from './start-queue.js';

/** ETIMEDOUT, as from Open MPI's mpirun. */
const TIMEOUT_STATUS = 110;
const DEFAULT_GRACE_SECONDS = 5;

/** Starts a job's ranks, serves them until the last has ended, and restarts them where it may. */
export class Job {
  private readonly ranks: Ranks;
  private readonly output: JobOutput;
  private readonly diagnostics: JobDiagnostics;
  private readonly roster: Roster;
  private readonly agents: Agents;
  private readonly ending: Ending;
  private readonly starts: StartQueue;
  private readonly inspection: Inspection | undefined;
  /** How many ranks have not ended for good. */
  private running: number;
  private input: InputFeed | undefined = undefined;
  private store: ReplayStore | undefined = undefined;
  private allEnded: () => void = () => {};

  /** Throws, with nothing started, if a file that the flags name cannot be written. */
  constructor(
    private readonly options: JobOptions,
    private readonly settings: Settings,
    placement: Placement,
  ) {
    const { recover, checkpointDir, trace, stats } = settings;
    const scheduled = inBatchJob(process.env);
    const size = placement.ranks.length;
    this.ranks = new Ranks(placement, options.variables, recover);
    this.roster = new Roster(this.ranks.hostMap(), recover, (ranks, message) => this.tell(ranks, message));
    this.output = new JobOutput({
      options,
      size,
      recover,
      throttle: (paused) => {
        this.agents.throttle(paused);
        if (!paused) this.store?.answer();
      },
      failed: ({ code, message }) => {
        if (code === 'EPIPE') this.ending.fail(statusOfSignal('SIGPIPE'));
        else this.ending.fail(1, `cannot write the job's output: ${message}`);
      },
    });
    this.diagnostics = new JobDiagnostics({
      size,
      trace,
      stats,
      placeOf: (rank) => {
        const { host, pid, running } = this.ranks.all[rank];
        const state = !running ? 'finished' : this.roster.hasArrived(rank) ? 'running' : 'starting';
        return { host: host.name, pid, state, inspected: rank === options.inspect?.rank };
      },
      requestReport: (rank) => this.tell([rank], { type: 'report' }),
    });

    const jobId = randomBytes(6).toString('hex');
    const checkpointDirectory = checkpointDir && resolve(checkpointDir, `hawser-${jobId}`);
    const setup = { jobId, size, recover, scheduled, checkpointDirectory };
    this.agents = new Agents(options, setup, placement, {
      report: (host, message, data) => this.receive(host, message, data ?? NO_DATA),
      lost: (host, reason, wasRunning) => this.hostLost(host, reason, wasRunning),
    });
    const graceSeconds = options.graceSeconds ?? (scheduled ? Infinity : DEFAULT_GRACE_SECONDS);
    this.ending = new Ending(this.agents, graceSeconds, (text) => this.output.say(text));
    this.inspection =
      options.inspect &&
      new Inspection(
        this.ranks.all[options.inspect.rank],
        (text) => this.output.say(text),
        (cause) => this.ending.fail(1, cause),
      );
    this.running = size;
    this.starts = new StartQueue(this.ranks.all, {
      wanted: () => this.ending.status === undefined,
      start: (rank) => this.start(rank),
      cancel: (rank) => this.retire(rank),
    });
  }

  /** Gives the job's exit status. */
  async run(): Promise<number> {
    const stopWatching = watchSignals({
      interrupt: (signal) => this.ending.interrupt(signal),
      report: () => void this.reportHang(),
      forward: (signal) => this.agents.signal(signal),
      notify: (signal) => this.starts.whenEmpty(() => this.agents.signal(signal)),
    });
    const { timeoutSeconds, inspect } = this.options;
    if (timeoutSeconds && inspect) this.output.say('hawser: --timeout is off, because of --inspect-rank');
    const timer =
      !timeoutSeconds || inspect ? undefined : setTimeout(() => void this.timeOut(), timeoutSeconds * 1000);
    await new Promise<void>((resolve) => {
      this.allEnded = resolve;
      this.startAll();
    });
    clearTimeout(timer);
    this.ending.close();
    this.input?.close();
    await this.agents.finish(this.ending.status === undefined || this.ending.stopped);
    this.output.say(await this.diagnostics.finish());
    stopWatching();
    return this.ending.exitStatus;
  }

  private startAll(): void {
    const [first] = this.ranks.all;
    const folder = this.agents.local.folders?.scratchDirectory;
    try {
      if (folder !== undefined || first.host.route !== 'local' || inBackground()) {
        this.input = new InputFeed(
          (bytes) => this.agents.send(first.host, { type: 'input', incarnation: first.incarnation }, bytes),
          (error) => this.ending.fail(1, `cannot keep stdin for a restart: ${messageOf(error)}`),
          folder && join(folder, 'stdin'),
        );
      }
      if (folder !== undefined) {
        const tell = (rank: number, message: ToRank, data?: Buffer): void => this.tell([rank], message, data);
        this.store = new ReplayStore(folder, this.output, this.input!, tell);
      }
    } catch (error) {
      // The agent has the first word, if it could not make the folder.
      return process.nextTick(() => {
        this.ending.declare(1, `cannot make the job's files: ${messageOf(error)}`);
        this.allEnded();
      });
    }
    this.starts.advance();
  }

  private start(rank: Rank): void {
    const stdin = rank.rank > 0 ? 'none' : this.input ? 'feed' : 'inherit';
    let eventFiles: EventFiles | undefined;
    try {
      if (rank.host.route === 'local') eventFiles = this.store?.eventFiles(rank.rank);
    } catch (error) {
      this.ending.fail(1, `cannot make the job's files: ${explainLimit(messageOf(error))}`);
      this.starts.answered(rank);
      return this.retire(rank);
    }
    const { inspect } = this.options;
    const inspectPort = rank.rank === inspect?.rank ? inspect.port : undefined;
    this.agents.send(rank.host, {
      type: 'start',
      spec: { ...this.ranks.specOf(rank), stdin, eventFiles, inspectPort },
    });
    if (stdin === 'feed') this.input!.start();
  }

  private tell(ranks: number[], message: ToRank, data?: Buffer): void {
    const hosts = new Set(ranks.map((rank) => this.ranks.all[rank].host));
    this.agents.sendToEach(hosts, { type: 'tell', ranks: runsOf(ranks), message }, data);
  }

  private receive(host: Host | undefined, message: FromAgent, data: Buffer): void {
    switch (message.type) {
      case 'signalled':
        if (message.signal === 'SIGUSR1') return this.starts.whenEmpty(() => this.agents.relayNotice());
        // Under --recover it may be one node that is going down, which the job survives.
        return this.settings.recover ? undefined : this.ending.interrupt(message.signal);
      case 'failed':
        return this.ending.fail(message.status, `on ${host?.name ?? hostname()}, ${message.reason}`);
      case 'started':
        this.starts.answered(this.ranks.all[message.rank]);
        return void (this.ranks.all[message.rank].pid = message.pid);
      case 'output':
        this.output.write(message.rank, message.stream, data);
        if (message.rank === this.options.inspect?.rank && message.stream === 'stderr')
          this.inspection!.hear(data);
        return;
      case 'inputTaken':
        return this.input!.next();
      case 'said':
        return this.hear(this.ranks.all[message.rank], message.message, data);
      case 'exited':
        this.starts.answered(this.ranks.all[message.rank]);
        return this.exited(this.ranks.all[message.rank], message.exit);
    }
  }

  private hear(rank: Rank, message: FromRank, data: Buffer): void {
    try {
      this.store?.hear(rank.rank, message, data);
    } catch (error) {
      this.ending.fail(1, `cannot keep the events of ${rank}: ${messageOf(error)}`);
    }
    switch (message.type) {
      case 'fence':
        return this.roster.fence(rank.rank, message.card);
      case 'leave':
        return this.roster.leave(rank.rank);
      case 'exiting':
        return void (rank.exiting = true);
      case 'asking':
      case 'stopping':
        return this.ending.hear(message.type);
      case 'abort': {
        const status = message.code & 255 || 1;
        return void (rank.aborted ||= this.ending.expect(status, `${rank} exited with status ${status}`));
      }
      case 'warn':
        return this.output.say(message.line);
      case 'diagnostics':
        return this.diagnostics.receive(rank.rank, message.message);
    }
  }

  private exited(rank: Rank, { code, signal }: RankExit): void {
    if (signal !== null) return this.died(rank, `${rank} was killed by ${signal}`, statusOfSignal(signal));
    this.retire(rank);
    if (code !== 0) this.ending.fail(code!, `${rank} exited with status ${code}`);
    else if (this.ending.status === undefined) this.roster.exited(rank.rank);
  }

  private hostLost(host: Host, reason: string, wasRunning: boolean): void {
    const wasNeeded = this.ranks.all.some((rank) => rank.host === host && rank.incarnation === 0);
    const cause = `${wasRunning ? 'lost the host' : 'cannot start ranks on'} ${host.name}: ${reason}`;
    this.starts.loseHost(host);
    const stranded = this.ranks.loseHost(host);
    // A host that is out of reach from the start is a mistake to report, not a fault to survive.
    if (this.settings.recover && (wasRunning || !wasNeeded)) {
      if (this.ending.status === undefined) this.output.say(`hawser: ${cause}`);
    } else if (stranded.length > 0) {
      this.ending.fail(1, cause);
    }
    for (const rank of stranded) this.died(rank, `${rank} is lost`, 1);
  }

  /** Restarts a rank that did not end by its own choice, or says why not. */
  private died(rank: Rank, cause: string, status: number): void {
    if (this.ending.status !== undefined || !this.settings.recover) {
      this.retire(rank);
      return this.ending.fail(status, cause);
    }
    if (this.roster.released && rank.exiting) {
      this.retire(rank);
      return this.output.say(`hawser: ${cause} after its program had ended`);
    }
    const host = this.ranks.hostForRestart(rank);
    const obstacle = this.obstacleToRestart(rank, host);
    if (obstacle !== undefined) {
      this.retire(rank);
      return this.ending.fail(status, `${cause}, and cannot be restarted: ${obstacle}`);
    }
    const where = host === rank.host ? '' : ` on ${host!.name}`;
    this.output.say(
      `hawser: ${cause}; restarting it${where} (${rank.incarnation + 1} of ${this.options.maxRestarts})`,
    );
    this.ranks.reincarnate(rank, host!);
    this.roster.restarting(rank.rank);
    this.store!.restarting(rank.rank);
    this.diagnostics.restarted(rank.rank);
    this.start(rank);
  }

  private obstacleToRestart(rank: Rank, host: Host | undefined): string | undefined {
    if (this.roster.released) return 'every rank has finalized, so their logs are gone';
    if (rank.incarnation >= this.options.maxRestarts)
      return `it has used its ${rank.incarnation} --max-restarts`;
    return host === undefined ? 'no host is left that can take it' : undefined;
  }

  private retire(rank: Rank): void {
    rank.running = false;
    this.output.each(rank.rank, 'end');
    if (rank.aborted) this.ending.confirm();
    if (--this.running === 0) this.allEnded();
  }

  private async reportHang(): Promise<void> {
    this.output.say(await this.diagnostics.hangReport());
  }

  private async timeOut(): Promise<void> {
    const cause = `the job is still running after ${this.options.timeoutSeconds} s (--timeout)`;
    if (!this.ending.overrule(TIMEOUT_STATUS, cause)) return;
    await this.reportHang();
    this.ending.terminate();
  }
}

function runsOf(ranks: readonly number[]): [first: number, last: number][] {
  const runs: [number, number][] = [];
  for (const rank of ranks) {
    const run = runs.at(-1);
    if (run?.[1] === rank - 1) run[1] = rank;
    else runs.push([rank, rank]);
  }
  return runs;
}
