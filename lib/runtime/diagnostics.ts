import type { DiagnosticMessage, RankStats } from '../diagnostics/messages.js';
import type { Pml } from '../pml/pml.js';
import { TracingPml } from './diagnostics-pml.js';
import { reportOf } from './diagnostics-report.js';
import { Timeline } from './diagnostics-timeline.js';
import type { Rank } from './rank.js';

const RAIL_MARKS = { down: 'failover: rail down', silent: 'failover: rail silent', up: 'rail back' };

/** A rank's side of hang reports, `--trace` and `--stats`. */
export class Diagnostics {
  private readonly timeline: Timeline | undefined = undefined;

  constructor(
    private readonly rank: Rank,
    private readonly stats: () => RankStats,
  ) {
    const { bootstrap, settings, pml, timers } = rank;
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
    bootstrap.diagnostics.onReportRequest(() => this.report());
    if (settings.trace === undefined) return;
    const timeline = (this.timeline = new Timeline(timers, (message) => this.send(message)));
    timeline.mark('init', { pid: process.pid, restarts: bootstrap.incarnation });
    pml.observer = {
      resent: (peer, rail) => timeline.mark('resend', { peer, rail }),
      railChanged: (peer, rail, state) => timeline.mark(RAIL_MARKS[state], { peer, rail }),
    };
  }

  /** What the program's calls should go through. */
  wrap(pml: Pml): Pml {
    return this.timeline === undefined ? pml : new TracingPml(pml, this.rank.bootstrap.rank, this.timeline);
  }

  /** Call before the rank closes its bootstrap or aborts. */
  close(): void {
    this.timeline?.close();
    this.sendStats();
  }

  /** The job may be killed next, so the trace and the counters go too. */
  private report(): void {
    const { pml } = this.rank;
    this.timeline?.flush();
    this.sendStats();
    this.send({ type: 'report', report: reportOf(pml.snapshot(), pml.counters) });
  }

  private sendStats(): void {
    if (this.rank.settings.stats) this.send({ type: 'stats', stats: this.stats() });
  }

  private send(message: DiagnosticMessage): void {
    this.rank.bootstrap.diagnostics?.send(message);
  }
}
