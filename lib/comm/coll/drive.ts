// The two ways to run an algorithm: blocking the thread, or from the callbacks of its requests.
import { Operation } from '../../pml/operation.js';
import { Collective, type Rounds, STOP } from './collective.js';
import { explain } from './explain.js';
import type { Group } from './group.js';
import type { Call } from './signature.js';

/** Checks a call's arguments and gives its rounds. */
export type Algorithm<A, B, C, D, T> = (collective: Collective, a: A, b: B, c: C, d: D) => Rounds<T>;

// The arguments are spelt out because an array or a closure for them shows in the latency of short calls.
export function block<T, A, B, C, D>(
  group: Group,
  call: Call,
  algorithm: Algorithm<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): T {
  const collective = new Collective(group, call, true);
  try {
    let result: T | undefined;
    try {
      result = blockThrough(collective, algorithm(collective, a as A, b as B, c as C, d as D));
    } catch (thrown) {
      if (thrown !== STOP) throw thrown;
    }
    return collective.sound ? result! : blockThrough(collective, explain(collective));
  } finally {
    if (collective.tag >= 0) collective.group.leave();
  }
}

function blockThrough<T>(collective: Collective, rounds: Rounds<T>): T {
  const { engine } = collective.stack;
  for (;;) {
    const next = rounds.next();
    if (next.done) return next.value;
    if (collective.turn !== undefined) engine.block(collective.turn);
    for (let index = 0; index < collective.posted; index++) {
      const request = collective.requests[index]!;
      if (!request.done) engine.block(request);
    }
    collective.endRound();
  }
}

export function promise<T, A, B, C, D>(
  group: Group,
  call: Call,
  algorithm: Algorithm<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): Promise<T> {
  const collective = new Collective(group, call, false);
  try {
    const running = new Running(collective, algorithm(collective, a as A, b as B, c as C, d as D));
    return group.stack.engine.promise(running, outcomeOf<T>);
  } catch (error) {
    if (collective.tag >= 0) group.leave();
    return Promise.reject(error);
  }
}

function outcomeOf<T>({ failure, result }: Running<T>): T {
  if (failure !== undefined) throw failure.thrown;
  return result!;
}

class Running<T> extends Operation {
  result: T | undefined = undefined;
  /** An operator may throw anything, even undefined. */
  failure: { readonly thrown: unknown } | undefined = undefined;
  private waiting: number = 0;

  constructor(
    private readonly collective: Collective,
    private rounds: Rounds<T>,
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
      turn.onDone = () => this.awaitRound() || this.advance();
      return true;
    }
    for (let index = 0; index < posted; index++) {
      const request = requests[index]!;
      if (request.done) continue;
      request.onDone = this.requestDone;
      this.waiting++;
    }
    return this.waiting > 0;
  }

  /** False when there are no more. */
  private startRound(): boolean {
    const { collective } = this;
    collective.endRound();
    try {
      const next = this.rounds.next();
      if (!next.done) return true;
      this.result = next.value;
    } catch (thrown) {
      if (thrown !== STOP) this.failure = { thrown };
    }
    if (collective.sound || this.failure !== undefined) return false;
    this.rounds = explain(collective);
    return this.startRound();
  }
}
