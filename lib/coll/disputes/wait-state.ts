import { Awaits } from '../../board/native.js';
import type { HawserError } from '../../base/errors.js';
import { type Request, Role, Stage } from '../../pml/request.js';
import type { Collective } from '../collective.js';
import type { Group } from '../group.js';

/** What is known of a call that has waited for a while, or that others wait for. Peers are the communicator's ranks. */
export class WaitState {
  ticks: number = 0;
  /** Those that have been told that this rank waits for them. */
  readonly told: Set<number> = new Set();
  /** Those that wait for this rank. */
  readonly waiters: Set<number> = new Set();
  /** Those that say that they have finished the call. */
  readonly finished: Set<number> = new Set();
  /** A peer whose data had another signature, while there is hope that it says what it called. */
  doubt: { readonly peer: number; readonly signature: number; readonly until: number } | undefined =
    undefined;
  /** For peers that no message is awaited from. A probe shows the wait in reports, and fails if the peer leaves. */
  private readonly probes: Map<number, Request> = new Map();

  constructor(
    readonly collective: Collective,
    readonly group: Group,
  ) {
    collective.whenDone(() => this.watchOnly(new Map()));
  }

  /** The peers whose messages, sent or received, hold up the round. */
  awaitedByMessage(): Map<number, Awaits> {
    const awaited = new Map<number, Awaits>();
    for (const { done, role, stage, peer } of this.collective.requests ?? []) {
      const rank = this.group.owner.localRank(peer);
      if (done || awaited.get(rank) === Awaits.Member) continue;
      awaited.set(rank, role === Role.Receive && stage === Stage.Queued ? Awaits.Member : Awaits.Room);
    }
    return awaited;
  }

  awaitedOnBoard(): Map<number, Awaits> {
    const { boardWait } = this.collective;
    if (boardWait === undefined) return new Map();
    const needs = this.group.board!.ranks.map((rank) => [rank, boardWait.awaits(rank)] as const);
    return new Map(needs.filter(([, need]) => need !== Awaits.Nothing));
  }

  /** Gives the peers among these that are gone, and why. */
  watchOnly(peers: ReadonlyMap<number, unknown>): [number, HawserError][] {
    const { collective, group, probes } = this;
    const { pml } = group.stack;
    for (const [peer, probe] of probes) {
      if (peers.has(peer)) continue;
      probes.delete(peer);
      if (!probe.done) pml.cancel(probe, new Error('no longer awaited'));
    }
    const gone: [number, HawserError][] = [];
    for (const peer of peers.keys()) {
      let probe = probes.get(peer);
      if (probe === undefined) {
        probes.set(peer, (probe = pml.probe(group.worldRank(peer), group.context + 1, collective.tag)));
        probe.signature = collective.signature;
      }
      if (probe.error !== undefined) gone.push([peer, probe.error as HawserError]);
    }
    return gone;
  }
}
