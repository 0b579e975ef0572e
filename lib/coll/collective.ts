import { mixSize } from '../base/hash.js';
import { HawserError } from '../base/errors.js';

import { Convertor, type Data, isData, NO_DATA } from '../data/convertor.js';

import { Operation } from '../pml/operation.js';
import { type Pml, SendMode } from '../pml/pml.js';
import { type Request, Role } from '../pml/request.js';
import type { Stack } from '../comm/stack.js';
import type { Group } from './group.js';
import { Borrowing } from './borrowing.js';
import { alarmOf, type Call, Health, healthOf, signatureOf } from './signature.js';

/** An algorithm. Each `yield` ends a round: it resumes when the messages posted since the last are done. */
export type Rounds<T = void> = Generator<void, T, void>;

export type Payload = Data | Convertor;

export const NO_ROOT = -1;
export const NO_OP = -1;
/** For a call in which ranks do not know each other's sizes. */
export const ANY_COUNT = -1;

/** Ends an algorithm whose collective is no longer sound. The collective knows why. */
export const STOP: unique symbol = Symbol('stop');

/** What the ranks must agree on, beside the root, the operator and the size. */
export interface Terms {
  readonly id: number;
  readonly name: string;
}

export function termsOf(name: string): Terms {
  return { id: [...name].reduce((digest, letter) => mixSize(digest, letter.charCodeAt(0)), 0), name };
}

export const NO_TERMS: Terms = termsOf('');

class Turn extends Operation {
  readonly posts: (() => void)[] = [];
}

/**
 * One rank's side of one collective call: what its algorithm sends and receives through.
 * After a failure the algorithm goes on, sending alarms in place of data, so that no peer is left waiting.
 */
export class Collective {
  readonly stack: Stack;
  readonly rank: number;
  readonly size: number;
  root: number = NO_ROOT;
  op: number = NO_OP;
  terms: Terms = NO_TERMS;
  count: number = 0;
  counts: readonly number[] | undefined = undefined;
  signature: number = 0;
  /** Negative until the call's arguments have passed their checks. */
  tag: number = -1;

  health: Health = Health.Sound;
  /** Why the health is neither sound nor disputed. */
  breakage: Error | undefined = undefined;
  /** What this rank's own arguments or operator threw, for the next agreement to spread. */
  fault: { readonly thrown: unknown } | undefined = undefined;

  /** The requests of this round are the first `posted`. */
  readonly requests: (Request | undefined)[] = [undefined, undefined];
  posted: number = 0;
  /** Under recovery, set while the first round waits for an earlier collective to finish. */
  turn: Turn | undefined = undefined;
  /** What the call has of the program's while that runs on. */
  borrowing: Borrowing | undefined = undefined;
  private claims: Map<number, readonly Uint8Array[]> | undefined = undefined;

  private readonly pml: Pml;
  private readonly context: number;

  constructor(
    readonly group: Group,
    readonly call: Call,
    private readonly blocking: boolean,
  ) {
    this.stack = group.stack;
    this.rank = group.rank;
    this.size = group.size;
    this.pml = group.stack.pml;
    this.context = group.context + 1;
  }

  get name(): string {
    return this.call.name;
  }

  get sound(): boolean {
    return this.health === Health.Sound;
  }

  /** Gives the call its number on the communicator. A call that throws before this has had no effect. */
  open(root: number, op: number, terms: Terms, count: number, counts?: readonly number[]): void {
    this.describe(root, op, terms, count, counts);
    this.enter();
  }

  describe(root: number, op: number, terms: Terms, count: number, counts?: readonly number[]): void {
    this.root = root;
    this.op = op;
    this.terms = terms;
    this.count = count;
    this.counts = counts;
    const digest = mixSize(mixSize(terms.id, root * 16 + op), count);
    this.signature = signatureOf(this.call, counts === undefined ? digest : counts.reduce(mixSize, digest));
  }

  enter(): void {
    this.tag = this.group.enter();
    if (this.stack.turns !== undefined) this.takeTurn();
  }

  private takeTurn(): void {
    const turn = (this.turn = new Turn());
    this.stack.turns!.take(this.context, () => {
      this.turn = undefined;
      this.checkWatched();
      for (const post of turn.posts) post();
      turn.complete();
    });
  }

  /** Runs what may throw on this rank alone. After one fault it runs nothing more. */
  attempt<T>(work: () => T): T | undefined {
    if (this.fault !== undefined) return undefined;
    try {
      return work();
    } catch (thrown) {
      this.fault = { thrown };
      return undefined;
    }
  }

  /** Begins an agreement, which fails on every rank if this one has a fault. */
  vote(): void {
    if (this.fault !== undefined && this.sound) this.health = Health.Disputed;
  }

  stopUnlessSound(): void {
    if (!this.sound) throw STOP;
  }

  /** Has the collective fail if the program transfers or shrinks `data` between rounds, when no request holds it. */
  watch(data: Data): void {
    if (!this.blocking) (this.borrowing ??= new Borrowing(this)).watch(data);
  }

  /** What the algorithm works on in place of an argument of a promise call. */
  borrow<T>(argument: T): T {
    // A value is its own affair, even if it is an array.
    return this.call.takesArrays && isData(argument)
      ? ((this.borrowing ??= new Borrowing(this)).borrow(argument) as T)
      : argument;
  }

  /** Says where in an argument this rank's result goes. */
  fills(result: Data): void {
    this.borrowing?.fills(result);
  }

  send(data: Payload, rank: number): void {
    if (this.turn !== undefined) return void this.turn.posts.push(this.send.bind(this, data, rank));
    const signature = this.sound ? this.signature : alarmOf(this.call, this.health);
    const request = this.pml.send(
      this.sound ? this.bind(data) : NO_DATA,
      this.worldRank(rank),
      this.context,
      this.tag,
      signature,
      SendMode.Standard,
      0,
    );
    if (request !== undefined) this.post(request);
  }

  /** Without `into`, the message is there for `claimed` after the round. */
  recv(into: Payload | undefined, rank: number): void {
    if (this.turn !== undefined) return void this.turn.posts.push(this.recv.bind(this, into, rank));
    const buffer = this.breakage !== undefined ? NO_DATA : into && this.bind(into);
    this.post(this.pml.recv(buffer, this.worldRank(rank), this.context, this.tag, this.signature));
  }

  /** Undefined if the receive failed. */
  claimed(rank: number): readonly Uint8Array[] | undefined {
    const peer = this.worldRank(rank);
    const parts = this.claims?.get(peer);
    this.claims?.delete(peer);
    return parts;
  }

  /** Reads the round's requests, which are all done. */
  endRound(): void {
    for (let index = 0; index < this.posted; index++) {
      const request = this.requests[index]!;
      if (request.error !== undefined) this.noteFailure(request, request.error);
      else if (request.role === Role.Receive && request.data!.parts !== undefined)
        (this.claims ??= new Map()).set(request.peer, request.data!.parts);
      this.requests[index] = undefined;
    }
    this.posted = 0;
  }

  checkWatched(): void {
    if (this.breakage !== undefined) return;
    this.breakage = this.borrowing?.loss();
    if (this.breakage !== undefined) this.health = Health.Broken;
  }

  private bind(data: Payload): Convertor {
    return data instanceof Convertor ? data : this.stack.convertors.of(data);
  }

  private worldRank(rank: number): number {
    return this.group.owner.worldRank(rank);
  }

  private post(request: Request): void {
    if (this.blocking && !request.done) request.held = true;
    this.requests[this.posted++] = request;
  }

  private noteFailure(request: Request, error: Error): void {
    if (this.breakage !== undefined) return;
    const { code } = error as HawserError;
    const foreign = code === 'HAWSER_TYPE_MISMATCH' || code === 'HAWSER_TRUNCATED';
    if (foreign && request.signature !== this.signature) {
      this.health = healthOf(request.signature);
      if (this.health !== Health.Disputed) this.breakage = this.hearsay(request.peer);
    } else {
      this.health = code === 'HAWSER_PEER_LEFT' ? Health.PeerLeft : Health.Broken;
      this.breakage = error;
    }
  }

  private hearsay(peer: number): HawserError {
    const failed = `${this.name} on ${this.group.label} failed on rank ${peer} of the world`;
    return this.health === Health.PeerLeft
      ? new HawserError('HAWSER_PEER_LEFT', `${failed}, because a rank has left the job without calling it`)
      : new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${failed}, because a message could not be delivered`);
  }
}
