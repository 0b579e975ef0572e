import { randomBytes } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import type { Subject } from '../subject.js';
import { BareRank, type Identity, type Writing } from './bare-rank.js';
import { Frame } from './frame.js';

/** On a rail that may lose frames. */
export const RESEND_MS = 100;
/** How long something that must not happen is given to. */
const QUIET_MS = 50;
const NAP_MS = 0.2;
const LONGEST_TICK_MS = 10;

/** Bare ranks of one job, in this process. The event loop never runs, as in a Sync call. */
export class Rig {
  private readonly ranks: BareRank[] = [];
  private readonly frames: Frame[] = [];
  private readonly secret: Buffer = randomBytes(32);
  private readonly nap: Int32Array = new Int32Array(new SharedArrayBuffer(4));
  private elapsedMs: number = 0;
  private readAt: number = performance.now();

  constructor(
    readonly subject: Subject,
    private readonly patienceMs: number,
  ) {}

  /** Starts ranks 0, 1 and so on, which know each other. */
  job(...identities: Partial<Identity>[]): BareRank[] {
    const ranks = identities.map((identity, rank) => this.open({ rank, ...identity }));
    for (const rank of ranks) for (const { rank: peer, card } of ranks) rank.cards.set(peer, card);
    for (const rank of ranks) rank.start();
    return ranks;
  }

  /** Two ranks that have heard from each other. */
  pair(): BareRank[] {
    const [a, b] = this.job({}, {});
    this.carry(a, b, [0]);
    this.carry(b, a, [0]);
    return [a, b];
  }

  /** A rank that has yet to start, and that nobody knows. */
  open(identity: Pick<Identity, 'rank'> & Partial<Identity>): BareRank {
    const rank = new BareRank(
      this.subject,
      { incarnation: 0, secret: this.secret, ...identity },
      this.frames,
    );
    this.ranks.push(rank);
    return rank;
  }

  frame(from: BareRank, to: BareRank, length: number): Frame {
    const frame = new Frame(this.frames.length, from, to.rank, length);
    this.frames.push(frame);
    return frame;
  }

  /** Writes a frame. After a refusal it tries again only on `railReady`, as the PML does. */
  send(from: BareRank, frame: Frame, writing?: Writing): void {
    const deadline = this.deadline();
    while (!from.write(frame, writing)) this.awaitReady(from, frame.to, deadline);
  }

  awaitReady(rank: BareRank, peer: number, deadline?: number): void {
    const rail = rank.railTo(peer);
    const before = rank.witness.readiesOf(rail);
    const ready = (): boolean => rank.witness.readiesOf(rail) > before;
    this.until(ready, 'reserve() refused a frame, and no railReady followed that led to room', deadline);
  }

  /** Waits for frames that have been written, and writes again those that their rail is allowed to lose. */
  awaitArrival(frames: readonly Frame[], writing?: Writing): void {
    let deadline = this.deadline();
    for (let missing = frames; missing.length > 0;) {
      this.runFor(RESEND_MS, () => missing.every(({ arrivedOn }) => arrivedOn));
      const left = missing.filter(({ arrivedOn }) => arrivedOn === undefined);
      if (left.length < missing.length) deadline = this.deadline();
      else if (this.now() > deadline) this.giveUp(`a frame of ${left[0].length} bytes did not arrive`);
      missing = left;
      for (const frame of missing) {
        const from = frame.from as BareRank;
        if (from.railTo(frame.to).record.needsAck) this.send(from, frame, writing);
      }
    }
  }

  carry(from: BareRank, to: BareRank, lengths: readonly number[], writing?: Writing): Frame[] {
    const frames = lengths.map((length) => this.frame(from, to, length));
    for (const frame of frames) this.send(from, frame, writing);
    this.awaitArrival(frames, writing);
    return frames;
  }

  until(condition: () => unknown, otherwise: string, deadline: number = this.deadline()): void {
    const leftMs = deadline - this.now();
    if (leftMs < 0 || !this.runFor(leftMs, condition)) this.giveUp(otherwise);
  }

  /** Runs the ranks for so long, or until `condition` holds, and says whether it does. */
  runFor(ms: number = QUIET_MS, condition: () => unknown = () => false): boolean {
    for (const deadline = this.now() + ms; ;) {
      this.refuseBreaches();
      if (condition()) return true;
      if (this.now() > deadline) return false;
      let events = 0;
      for (const rank of this.ranks) {
        if (rank.closed) rank.timers.run(rank.timers.now());
        else if (!rank.busy) events += rank.step();
      }
      if (events === 0) Atomics.wait(this.nap, 0, 0, NAP_MS);
    }
  }

  close(): void {
    for (const rank of this.ranks.splice(0)) {
      rank.close();
      rank.poller.close();
    }
  }

  refuseBreaches(): void {
    for (const { witness } of this.ranks) if (witness.breach !== undefined) throw new Error(witness.breach);
  }

  /** Leaves out the times when this process was kept off its CPU, so that a busy machine changes no verdict. */
  private now(): number {
    const now = performance.now();
    this.elapsedMs += Math.min(now - this.readAt, LONGEST_TICK_MS);
    this.readAt = now;
    return this.elapsedMs;
  }

  private deadline(): number {
    return this.now() + this.patienceMs;
  }

  private giveUp(problem: string): never {
    const trouble = this.ranks.map(({ witness }) => witness.trouble).find(Boolean);
    const hint =
      "the event loop stands still here, as in a Sync call, so use the context's poller and timers";
    throw new Error(`${problem} in ${this.patienceMs} ms (${trouble ?? hint})`);
  }
}

/** Throws if the transport breaks one rule of the contract. */
export type RailCheck = (rig: Rig) => void;
