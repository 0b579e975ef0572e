import { deserialize, serialize } from 'node:v8';
import { HawserError } from '../base/errors.js';
import { Page } from './blocks.js';
import type { SavedReceiveFlow } from './arrivals.js';
import type { Journal } from './journal.js';
import type { SavedLog } from './payload-log.js';
import type { PessimistPml } from './pessimist-pml.js';
import type { Surroundings } from './surroundings.js';

/** Where set-up ended, which a replay of it must match. */
interface SetupMark {
  readonly clock: number;
  readonly digest: number;
}

/** A checkpoint's first record. The blocks of each peer's log follow in order, and then the arrays of the state. */
interface Contents {
  readonly setup: SetupMark;
  readonly clock: number;
  readonly peers: readonly { rank: number; peakPending: number; log: SavedLog; flows: SavedReceiveFlow[] }[];
  readonly arrays: number;
}

/** Saves the protocol's state with the program's, and brings both back. */
export class Checkpoints {
  /** How many this incarnation has saved. */
  saved: number = 0;
  private loaded: { contents: Contents; state: Uint8Array[] } | undefined = undefined;
  private setupMark: SetupMark | undefined = undefined;
  private setupContexts: Set<number> = new Set();

  constructor(
    private readonly pml: PessimistPml,
    private readonly journal: Journal,
    private readonly around: Surroundings,
  ) {}

  /** True while a checkpoint waits for the program to ask for it. */
  get unclaimed(): boolean {
    return this.loaded !== undefined;
  }

  /** Runs before set-up, because a peer that restarts at the same time may need this log to get through its own. */
  load(): void {
    const records = this.around.checkpoints.load()?.[Symbol.iterator]();
    if (records === undefined) return;
    const nextRecord = (): Uint8Array => records.next().value;
    const contents: Contents = deserialize(nextRecord());
    const peers = contents.peers.map(({ rank, peakPending, log, flows }) => {
      const { arrivals, sender } = this.pml.peers.of(rank);
      for (const flow of flows) arrivals.flow(flow.id).load(flow);
      sender.log.load(log, nextRecord);
      sender.peakPending = peakPending;
      return sender;
    });
    this.loaded = { contents, state: Array.from({ length: contents.arrays }, nextRecord) };
    records.return?.();
    this.pml.setup.muted = true;
    for (const sender of peers) {
      sender.disconnect();
      sender.resend();
    }
  }

  /** Ends set-up, and gives the state of the last checkpoint. */
  restore(): Uint8Array[] | undefined {
    const { journal, loaded } = this;
    const { setup, peers } = this.pml;
    if (setup.ended) this.refuse('restore() may be called only once');
    this.setupMark = { clock: journal.clock, digest: setup.digest };
    if (loaded !== undefined) {
      const before = loaded.contents.setup;
      if (before.clock !== journal.clock || before.digest !== setup.digest) {
        journal.diverged('the calls and messages before restore() are not what they were');
      }
      journal.clock = loaded.contents.clock;
    }
    journal.flush();
    this.around.events.restored();
    setup.ended = true;
    setup.muted = false;
    this.setupContexts = new Set(peers.members.keys());
    for (const { arrivals } of peers.known.values())
      for (const flow of arrivals.flows.values()) flow.endSetup();
    this.loaded = undefined;
    return loaded?.state;
  }

  /** False if the last checkpoint stands, because the rank is still replaying. */
  save(state: readonly Uint8Array[]): boolean {
    const { journal } = this;
    const { peers } = this.pml;
    if (this.setupMark === undefined)
      this.refuse('call restore() after set-up, before the first checkpoint()');
    if ([...peers.members.keys()].some((context) => !this.setupContexts.has(context))) {
      this.refuse(
        'checkpoint() is refused while a communicator made after restore() is alive, or such a window: free it, or make it earlier',
      );
    }
    // A program may checkpoint by the clock. Saving here would drop events that are still to be replayed.
    if (journal.replaying) return false;
    journal.flush();
    for (const { sender } of peers.known.values()) sender.log.retire(peers.isOpen);
    const contents: Contents = {
      setup: this.setupMark,
      clock: journal.clock,
      peers: Array.from(peers.known.values(), ({ rank, arrivals, sender }) => ({
        rank,
        peakPending: sender.peakPending,
        log: sender.log.save(),
        flows: Array.from(arrivals.flows.values(), (flow) => flow.save()),
      })),
      arrays: state.length,
    };
    this.around.checkpoints.save(this.records(contents, state));
    this.saved++;
    peers.announceCheckpoint();
    return true;
  }

  private *records(contents: Contents, state: readonly Uint8Array[]): Generator<Uint8Array> {
    yield serialize(contents);
    const scratch = new Page();
    for (const { rank } of contents.peers) yield* this.pml.peers.of(rank).sender.log.records(scratch);
    yield* state;
  }

  private refuse(reason: string): never {
    throw new HawserError('HAWSER_INVALID_STATE', `rank ${this.around.rank}: ${reason}`);
  }
}
