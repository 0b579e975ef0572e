// The two ways to run an algorithm: blocking the thread, or from the callbacks of its requests.
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { type Pending, pendingOf } from '../comm/pending.js';
import { Operation } from '../pml/operation.js';
import { Collective, type Rounds, STOP } from './collective.js';
import { fail } from './explain.js';
import type { Group } from './group.js';
import type { Call } from './signature.js';

/** Checks a call's arguments and gives its rounds. */
export type Algorithm<A, B, C, D, T> = (collective: Collective, a: A, b: B, c: C, d: D) => Rounds<T>;

export function block<T, A, B, C, D>(
  group: Group,
  call: Call,
  options: NoOptions | undefined,
  algorithm: Algorithm<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): T {
  checkNoOptions(call.name, options);
  const collective = new Collective(group, call, true);
  const rounds = algorithm(collective, a as A, b as B, c as C, d as D);
  let result: T | undefined;
  try {
    result = blockThrough(collective, rounds);
  } catch (thrown) {
    blockToFailure(collective, thrown);
  }
  conclude(collective);
  return result!;
}

/** Ends a blocking collective whose rounds are over. */
export function conclude(collective: Collective): void {
  if (!collective.sound) blockToFailure(collective, STOP);
  collective.group.leave();
}

function blockThrough<T>(collective: Collective, rounds: Rounds<T>): T {
  for (;;) {
    const next = rounds.next();
    if (next.done) return next.value;
    blockOnRound(collective);
  }
}

export function blockOnRound(collective: Collective): void {
  const { engine } = collective.stack;
  if (collective.turn !== undefined) engine.block(collective.turn);
  for (let index = 0; index < collective.posted; index++) {
    const request = collective.requests[index]!;
    if (!request.done) engine.block(request);
  }
  collective.endRound();
}

function blockToFailure(collective: Collective, thrown: unknown): never {
  try {
    return blockThrough(collective, fail(collective, thrown));
  } finally {
    if (collective.tag >= 0) collective.group.leave();
  }
}

export function promise<T, A, B, C, D>(
  group: Group,
  call: Call,
  options: NoOptions | undefined,
  algorithm: Algorithm<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): Pending<T> {
  const collective = new Collective(group, call, false);
  const rounds = (): Rounds<T> => {
    checkNoOptions(call.name, options);
    const first = collective.borrow(a);
    return algorithm(
      collective,
      first as A,
      (b === (a as unknown) ? first : collective.borrow(b)) as B,
      c as C,
      d as D,
    );
  };
  return pendingOf(group.stack, new Running(collective, rounds), outcomeOf<T>);
}

function outcomeOf<T>({ collective, failure, result }: Running<T>): T {
  if (failure !== undefined) throw failure.thrown;
  collective.borrowing?.repay();
  return result!;
}

class Running<T> extends Operation {
  result: T | undefined = undefined;
  /** An operator may throw anything, even undefined. */
  failure: { readonly thrown: unknown } | undefined = undefined;
  private rounds: Rounds<T> | undefined = undefined;
  private failing: boolean = false;
  private waiting: number = 0;

  constructor(
    readonly collective: Collective,
    private readonly start: () => Rounds<T>,
  ) {
    super();
    this.advance();
  }

  private readonly requestDone = (): void => {
    if (--this.waiting === 0) this.advance();
  };

  private advance(): void {
    const { collective } = this;
    while (this.startRound()) if (this.awaitRound()) return;
    if (collective.tag >= 0) collective.group.leave();
    this.complete();
  }

  /** False if the round is over already. */
  private awaitRound(): boolean {
    const { turn, posted, requests } = this.collective;
    if (turn !== undefined) {
      turn.watch(() => this.awaitRound() || this.advance());
      return true;
    }
    for (let index = 0; index < posted; index++) {
      const request = requests[index]!;
      if (request.done) continue;
      request.watch(this.requestDone);
      this.waiting++;
    }
    return this.waiting > 0;
  }

  /** False when there are no more. */
  private startRound(): boolean {
    const { collective } = this;
    collective.endRound();
    collective.checkWatched();
    try {
      const next = (this.rounds ??= this.start()).next();
      if (!next.done) return true;
      collective.stopUnlessSound();
      this.result = next.value;
    } catch (thrown) {
      if (this.failing) this.failure = { thrown };
      else {
        this.failing = true;
        this.rounds = fail(collective, thrown);
        return true;
      }
    }
    return false;
  }
}
