import type { Linked } from '../../base/chain.js';

export interface IndexNode<T> extends Linked<IndexNode<T>> {
  readonly key: number;
  readonly entry: T;
  /** The entry's place among those indexed. */
  readonly order: number;
}

/** An entry of a match queue. */
export interface Matchable<T> extends Linked<T> {
  readonly peer: number;
  readonly tag: number;
  /** Set once it is indexed. */
  nodes: IndexNode<T>[] | undefined;
}
