import type { Host } from './plan/placement.js';
import type { Rank } from './ranks.js';

/** How many ranks a host is asked for before it has answered. */
const WINDOW = 16;

export interface StartActions {
  /** False once the job is ending. */
  wanted(): boolean;
  start(rank: Rank): void;
  /** The rank will never start. */
  cancel(rank: Rank): void;
}

/** Starts a job's ranks a few at a time, so that a failure, a signal or the time limit can stop the rest. */
export class StartQueue {
  /** Each host's `waiting` has the next rank last. */
  private readonly hosts: Map<Host, { waiting: Rank[]; unanswered: Set<Rank> }> = new Map();
  private readonly afterwards: (() => void)[] = [];
  private scheduled: boolean = false;

  constructor(
    ranks: readonly Rank[],
    private readonly actions: StartActions,
  ) {
    // Other hosts take longest, so they go first.
    for (const local of [false, true]) {
      for (const rank of ranks) {
        if ((rank.host.route === 'local') !== local) continue;
        if (!this.hosts.has(rank.host)) this.hosts.set(rank.host, { waiting: [], unanswered: new Set() });
        this.hosts.get(rank.host)!.waiting.push(rank);
      }
    }
    for (const { waiting } of this.hosts.values()) waiting.reverse();
  }

  advance(): void {
    for (const [host, { waiting, unanswered }] of this.hosts) {
      for (
        let room = WINDOW - unanswered.size;
        room > 0 && waiting.length > 0 && this.actions.wanted();
        room--
      ) {
        const rank = waiting.pop()!;
        unanswered.add(rank);
        this.actions.start(rank);
      }
      if (!this.actions.wanted()) for (const rank of waiting.splice(0)) this.actions.cancel(rank);
      if (waiting.length === 0) this.hosts.delete(host);
    }
    if (this.hosts.size === 0) for (const action of this.afterwards.splice(0)) action();
  }

  /** The rank has started, or failed to. */
  answered(rank: Rank): void {
    if (this.hosts.get(rank.host)?.unanswered.delete(rank)) this.schedule();
  }

  /** Its waiting ranks are the caller's to move or give up. */
  loseHost(host: Host): void {
    if (this.hosts.delete(host)) this.schedule();
  }

  /** Runs `action` once every rank has been asked for. */
  whenEmpty(action: () => void): void {
    if (this.hosts.size === 0) action();
    else this.afterwards.push(action);
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      this.advance();
    });
  }
}
