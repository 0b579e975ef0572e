import { setTimeout as sleep } from 'node:timers/promises';
import { formatHangReport } from './hang-report.js';
import type { DiagnosticMessage, RankReport, RankStats } from './messages.js';
import type { RankView } from './rank-view.js';
import { formatStats } from './stats-table.js';
import { TraceFile } from './trace-file.js';

export interface Place {
  readonly host: string;
  readonly pid?: number;
  /** A rank is starting until it has reached the fence in `init`. */
  readonly state: 'starting' | 'running' | 'finished';
  readonly inspected: boolean;
}

export interface JobOptions {
  readonly size: number;
  readonly trace: string | undefined;
  readonly stats: boolean;
  placeOf(rank: number): Place;
  requestReport(rank: number): void;
}

/** A rank that is silent for this long is computing. */
const ANSWER_MS = 2000;
/** One look cannot tell a deadlock from ranks caught between two messages, so there are two, this far apart. */
const SECOND_LOOK_MS = 250;

/** The launcher's side of hang reports, `--trace` and `--stats`. */
export class JobDiagnostics {
  private readonly ranks: number[];
  private readonly trace: TraceFile | undefined;
  private readonly stats: Map<number, RankStats> = new Map();
  private onReport: (rank: number, report: RankReport) => void = () => {};
  private anyRestarted: boolean = false;
  private reporting: Promise<string> | undefined = undefined;

  /** Throws if the trace cannot be written. */
  constructor(private readonly job: JobOptions) {
    this.ranks = Array.from({ length: job.size }, (_, rank) => rank);
    this.trace =
      job.trace === undefined ? undefined : new TraceFile(job.trace, (rank) => job.placeOf(rank).host);
  }

  receive(rank: number, received: unknown): void {
    const message = received as DiagnosticMessage;
    if (message.type === 'report') this.onReport(rank, message.report);
    else if (message.type === 'stats') this.stats.set(rank, message.stats);
    else this.trace?.add(rank, message);
  }

  restarted(rank: number): void {
    this.anyRestarted = true;
    this.trace?.restarted(rank);
  }

  /** Text with no final newline. */
  hangReport(): Promise<string> {
    return (this.reporting ??= this.survey()
      .then(formatHangReport)
      .finally(() => (this.reporting = undefined)));
  }

  /** Call once every rank has gone. Gives text for stderr, with no final newline, or ''. */
  async finish(): Promise<string> {
    const table = this.job.stats ? formatStats(this.ranks.map((rank) => this.stats.get(rank))) : undefined;
    return [table, await this.trace?.finish()].filter((text) => text !== undefined).join('\n');
  }

  private async survey(): Promise<RankView[]> {
    const places = this.ranks.map((rank) => this.job.placeOf(rank));
    const joining = !this.anyRestarted && places.some(({ state }) => state === 'starting');
    const first = await this.ask(this.ranks.filter((rank) => !joining && places[rank].state === 'running'));
    if (first.size > 0) await sleep(SECOND_LOOK_MS);
    const second = await this.ask([...first.keys()]);
    return places.map(({ host, pid, state, inspected }, rank) => {
      const report = second.get(rank);
      const finished = this.job.placeOf(rank).state === 'finished';
      const running = joining ? 'joining' : finished ? 'finished' : stateOf(first.get(rank), report);
      const seen = state === 'running' ? running : state;
      return {
        rank,
        place: pid === undefined ? host : `${host}, pid ${pid}`,
        state: inspected && (seen === 'starting' || seen === 'computing') ? 'inspected' : seen,
        pending: report?.pending ?? [],
        unexpected: report?.unexpected ?? [],
        omitted: report?.omitted ?? 0,
        cutOff: report?.cutOff ?? [],
        locks: report?.locks ?? [],
      };
    });
  }

  private ask(ranks: readonly number[]): Promise<Map<number, RankReport>> {
    const silent = new Set(ranks);
    const reports = new Map<number, RankReport>();
    return new Promise((resolve) => {
      const timer = setTimeout(() => resolve(new Map(reports)), silent.size > 0 ? ANSWER_MS : 0);
      this.onReport = (rank, report) => {
        if (!silent.delete(rank)) return;
        reports.set(rank, report);
        if (silent.size > 0) return;
        clearTimeout(timer);
        resolve(reports);
      };
      for (const rank of ranks) this.job.requestReport(rank);
    });
  }
}

function stateOf(before: RankReport | undefined, after: RankReport | undefined): RankView['state'] {
  if (before === undefined || after === undefined) return 'computing';
  if (JSON.stringify(before) !== JSON.stringify(after)) return 'moving';
  return after.pending.length > 0 ? 'waiting' : 'idle';
}
