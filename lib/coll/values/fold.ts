// Reductions over values. The operator gets copies, so it may change its operands.
import type { Collective, Rounds } from '../collective.js';
import type { Topology } from '../topology.js';
import { decode, decodeCopy, encode, type Encoded, encodeWatched } from './codec.js';
import { fromMessage, toMessage } from '../../values/message.js';

const NOTHING: Encoded = encode(undefined);

/**
 * A partial result. Whatever serialising or the operator throws becomes the collective's fault.
 * It reads its value when it is made, so make it before the first round.
 */
export class Accumulator<T> {
  private encoded: Encoded;
  /** Whether the arrays of `encoded` may belong to the program. */
  private borrowed: boolean = true;

  constructor(
    private readonly collective: Collective,
    value: T,
    private readonly combine: (a: T, b: T) => T,
  ) {
    this.encoded = collective.attempt(() => encodeWatched(collective, value)) ?? NOTHING;
  }

  send(rank: number): void {
    this.collective.send(toMessage(this.encoded), rank);
  }

  /** Takes in what was received from `rank`: as the earlier operand, as the later, or as the result. */
  absorb(rank: number, as: 'earlier' | 'later' | 'result'): void {
    const parts = this.collective.claimed(rank);
    if (parts === undefined || !this.collective.sound) return;
    this.collective.attempt(() => {
      const { combine } = this;
      let received = fromMessage(parts);
      if (as !== 'result') {
        const [mine, theirs] = [this.value(), decode(received) as T];
        received = encode(as === 'earlier' ? combine(theirs, mine) : combine(mine, theirs));
      }
      this.encoded = received;
      this.borrowed = as !== 'result';
    });
  }

  value(): T {
    return (this.borrowed ? decodeCopy : decode)(this.encoded) as T;
  }
}

/** Every rank gets the result, unless the collective has failed. Over `byHost`, this is also an agreement. */
export function* foldOver<T>(
  collective: Collective,
  { steps }: Topology,
  partial: Accumulator<T>,
): Rounds<T | undefined> {
  for (const { peer, sends, receives, down, earlier } of steps) {
    if (sends) partial.send(peer);
    if (receives) collective.recv(undefined, peer);
    yield;
    if (receives) partial.absorb(peer, down ? 'result' : earlier ? 'later' : 'earlier');
  }
  return collective.sound ? partial.value() : undefined;
}

/** As `foldOver`, from a value. */
export function foldValues<T>(
  collective: Collective,
  line: Topology,
  value: T,
  combine: (a: T, b: T) => T,
): Rounds<T | undefined> {
  return foldOver(collective, line, new Accumulator(collective, value, combine));
}

/** A binomial tree in rank order, whose top hands the result to the root. */
export function* foldValuesTo<T>(
  collective: Collective,
  root: number,
  partial: Accumulator<T>,
): Rounds<T | undefined> {
  const { rank, size } = collective;
  const reach = rank === 0 ? size : rank & -rank;
  for (let distance = 1; distance < reach && rank + distance < size; distance *= 2) {
    collective.recv(undefined, rank + distance);
    yield;
    partial.absorb(rank + distance, 'later');
  }
  const parent = rank === 0 ? root : rank - reach;
  if (parent !== rank) partial.send(parent);
  if (rank === root && root !== 0) collective.recv(undefined, 0);
  yield;
  if (rank !== root) return undefined;
  partial.absorb(0, 'result');
  return partial.value();
}

/** Recursive doubling, and for the exclusive form a shift by one rank. */
export function* scanValues<T>(
  collective: Collective,
  exclusive: boolean,
  prefix: Accumulator<T>,
): Rounds<T | undefined> {
  const { rank, size } = collective;
  function* shift(distance: number, as: 'earlier' | 'result'): Rounds {
    if (rank + distance < size) prefix.send(rank + distance);
    if (rank >= distance) collective.recv(undefined, rank - distance);
    yield;
    if (rank >= distance) prefix.absorb(rank - distance, as);
  }
  for (let distance = 1; distance < size; distance *= 2) yield* shift(distance, 'earlier');
  if (exclusive) yield* shift(1, 'result');
  return exclusive && rank === 0 ? undefined : prefix.value();
}
