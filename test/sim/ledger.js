import { checkMatching } from './model.js';

/**
 * What every random program has sent, posted and is waiting for. Programs consult it so as to block only
 * where any correct MPI would let them go on, which makes every hang the stack's fault.
 */
export class Ledger {
  buffers = [];
  #ticks = 0;
  #watchers = [];

  constructor(size) {
    this.ranks = Array.from({ length: size }, () => ({
      /** Sent to this rank, in order. */
      messages: [],
      receives: [],
      /** By source, context and tag: how many are certain to come, and how many have been taken. */
      streams: new Map(),
      /** Receives that others are blocked in, for which this rank must send. */
      owed: [],
      waitsFor: undefined,
      /** Its own actions are over. */
      spent: false,
      /** It takes no new messages. */
      closed: false,
      finalizing: false,
    }));
  }

  /** Orders events across ranks. */
  tick() {
    return ++this.#ticks;
  }

  changed() {
    for (const wake of this.#watchers.splice(0)) wake();
  }

  onChange(wake) {
    this.#watchers.push(wake);
  }

  streamOf(dest, { source, context, tag }) {
    const { streams } = this.ranks[dest];
    const key = `${source} ${context} ${tag}`;
    if (!streams.has(key)) streams.set(key, { source, context, tag, lengths: [], taken: 0, doubtful: 0 });
    return streams.get(key);
  }

  /** A doubtful message may yet be cancelled, so nobody relies on it until it is settled. */
  sent(message, doubtful) {
    this.ranks[message.dest].messages.push(message);
    this.streamOf(message.dest, message).doubtful++;
    if (!doubtful) this.settle(message, false);
  }

  settle(message, withdrawn) {
    const stream = this.streamOf(message.dest, message);
    stream.doubtful--;
    message.withdrawn = withdrawn;
    if (!withdrawn) stream.lengths.push(message.length);
    this.changed();
  }

  /** The streams with a message that `rank` has yet to take. */
  dueTo(rank) {
    return [...this.ranks[rank].streams.values()].filter(({ lengths, taken }) => lengths.length > taken);
  }

  doubtfulTo(rank) {
    return [...this.ranks[rank].streams.values()].some(({ doubtful }) => doubtful > 0);
  }

  /** Whether `rank` can wait for `peer` to act without closing a cycle. */
  mayWait(rank, peer) {
    for (let next = peer; next !== undefined; next = this.ranks[next].waitsFor)
      if (next === rank) return false;
    return true;
  }

  check() {
    for (const [rank, { messages, receives }] of this.ranks.entries()) {
      checkMatching(
        rank,
        messages.filter(({ withdrawn }) => !withdrawn),
        receives,
      );
    }
    for (const buffer of this.buffers) buffer.assertUntouched();
  }
}
