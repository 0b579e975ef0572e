import type { Timers } from '../../base/timers.js';
import type { Bootstrap } from '../../bootstrap/bootstrap.js';
import { type CallSites, linesOf } from '../../comm/call-sites.js';
import type { Settings } from '../../settings/table.js';
import type { DiagnosticMessage, RankStats } from '../messages.js';
import type { Windows } from '../../osc/windows.js';
import type { DrPml } from '../../pml/dr-pml.js';
import type { Pml } from '../../pml/pml.js';
import { TracingPml } from './tracing-pml.js';
import { TracingRoute } from './tracing-route.js';
import { reportOf } from './report.js';
import { Timeline } from './timeline.js';

const RAIL_MARKS = { down: 'failover: rail down', silent: 'failover: rail silent', up: 'rail back' };

/** The process that is being watched. */
interface Subject {
  readonly bootstrap: Bootstrap;
  readonly settings: Settings;
  readonly timers: Timers;
  warn(message: string): void;
}

/** A rank's side of hang reports, `--trace` and `--stats`. */
export class Diagnostics {
  private readonly timeline: Timeline | undefined = undefined;
  private sites: CallSites | undefined = undefined;

  constructor(
    private readonly rank: Subject,
    private readonly stats: () => RankStats,
  ) {
    const { bootstrap, settings, timers } = rank;
    if (bootstrap.diagnostics === undefined) {
      const asked = settings.trace !== undefined || settings.stats;
      // A child of a rank inherits the variables, and has nothing to be told.
      if (asked && bootstrap.rank === 0 && bootstrap.name !== 'singleton') {
        rank.warn(
          'HAWSER_TRACE and HAWSER_STATS need "hawser run", which also works inside salloc and sbatch',
        );
      }
      return;
    }

    if (settings.trace === undefined) return;
    const timeline = (this.timeline = new Timeline(timers, (message) => this.send(message)));
    timeline.mark('init', { pid: process.pid, restarts: bootstrap.incarnation });
  }

  /** Gives what the layers above should call. */
  observe(pml: DrPml): Pml {
    const { timeline } = this;
    if (timeline === undefined) return pml;
    pml.observer = {
      resent: (peer, rail) => timeline.mark('resend', { peer, rail }),
      railChanged: (peer, rail, state) => timeline.mark(RAIL_MARKS[state], { peer, rail }),
    };
    return new TracingPml(pml, this.rank.bootstrap.rank, timeline);
  }

  /** Call once the stack stands. */
  watch(pml: DrPml, windows: Windows, sites: CallSites | undefined): void {
    const { timeline } = this;
    this.sites = sites;
    this.rank.bootstrap.diagnostics?.onReportRequest(() => this.report(pml, windows));
    if (timeline !== undefined)
      windows.observe = (route, window, rank) => new TracingRoute(route, window, rank, timeline);
  }

  /** Call before the rank closes its bootstrap or aborts. */
  close(): void {
    this.warnOfUnreported();
    this.timeline?.close();
    this.sendStats();
  }

  /** The job may be killed next, so the trace and the counters go too. */
  private report(pml: DrPml, windows: Windows): void {
    this.timeline?.flush();
    this.sendStats();
    this.send({ type: 'report', report: reportOf(pml.snapshot(), pml.counters, windows, this.sites) });
  }

  /** One warning for each line, however many requests it made. */
  private warnOfUnreported(): void {
    const lines = new Set<string>();
    for (const request of this.sites?.unreported ?? []) {
      const [line] = request.error === undefined ? [] : linesOf([request]);
      if (line === undefined || lines.has(line)) continue;
      lines.add(line);
      this.rank.warn(
        `nothing waited for the request started at ${line}, which failed: ${request.error!.message}`,
      );
    }
  }

  private sendStats(): void {
    if (this.rank.settings.stats) this.send({ type: 'stats', stats: this.stats() });
  }

  private send(message: DiagnosticMessage): void {
    this.rank.bootstrap.diagnostics?.send(message);
  }
}
