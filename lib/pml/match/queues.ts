// MPI's matching. The match is nearly always among the oldest few entries, which a scan finds with no hashing.
// Only when it is not are the entries indexed, each once, so any order costs constant time for each match.
import { Chain, linkedFrom } from '../../base/chain.js';
import { ANY_SOURCE, ANY_TAG } from '../pml.js';
import type { Request } from '../request.js';
import type { IndexNode, Matchable } from './matchable.js';
import type { Message } from './message.js';

const SCANNED = 8;

function keyOf(source: number, tag: number): number {
  return source * 2 ** 32 + tag;
}

/** The patterns that match a message, other than the one with two wildcards. */
function patternsOf(source: number, tag: number): number[] {
  return [keyOf(source, tag), keyOf(source, ANY_TAG), keyOf(ANY_SOURCE, tag)];
}

/** Entries in order of arrival, with an index by pattern that is brought up to date only when asked. */
abstract class MatchQueue<T extends Matchable<T>> {
  // Linked here, since V8 has seen a Chain hold so many kinds of item that it looks up each link by name.
  protected first: T | undefined = undefined;
  private last: T | undefined = undefined;
  private readonly buckets: Map<number, Chain<IndexNode<T>>> = new Map();
  private lastIndexed: T | undefined = undefined;
  private indexed: number = 0;

  protected abstract keysOf(entry: T): number[];

  get empty(): boolean {
    return this.first === undefined;
  }

  add(entry: T): void {
    const { last } = this;
    entry.previous = last;
    this.last = entry;
    if (last === undefined) this.first = entry;
    else last.next = entry;
  }

  remove(entry: T): void {
    if (entry.nodes !== undefined) this.unindex(entry, entry.nodes);
    const { previous, next } = entry;
    entry.previous = entry.next = undefined;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
  }

  toArray(): T[] {
    return linkedFrom(this.first);
  }

  protected oldestUnder(key: number): IndexNode<T> | undefined {
    const { lastIndexed } = this;
    if (lastIndexed === undefined) this.indexed = 0;
    let entry = lastIndexed === undefined ? this.first : lastIndexed.next;
    for (; entry !== undefined; entry = entry.next) this.index(entry);
    return this.buckets.get(key)?.first;
  }

  private index(entry: T): void {
    this.lastIndexed = entry;
    const order = this.indexed++;
    entry.nodes = this.keysOf(entry).map((key) => {
      const node = { key, entry, order, previous: undefined, next: undefined };
      let bucket = this.buckets.get(key);
      if (bucket === undefined) this.buckets.set(key, (bucket = new Chain()));
      bucket.push(node);
      return node;
    });
  }

  private unindex(entry: T, nodes: IndexNode<T>[]): void {
    if (entry === this.lastIndexed) this.lastIndexed = entry.previous;
    entry.nodes = undefined;
    for (const node of nodes) {
      const bucket = this.buckets.get(node.key)!;
      bucket.remove(node);
      if (bucket.first === undefined) this.buckets.delete(node.key);
    }
  }
}

export class PostedQueue extends MatchQueue<Request> {
  protected keysOf({ peer, tag }: Request): number[] {
    return [keyOf(peer, tag)];
  }

  /** Removes the oldest request that matches a message. */
  take(source: number, tag: number): Request | undefined {
    let request = this.first;
    for (let scanned = 1; request !== undefined; scanned++) {
      if (
        (request.peer === source || request.peer === ANY_SOURCE) &&
        (request.tag === tag || request.tag === ANY_TAG)
      ) {
        this.remove(request);
        break;
      }
      request = scanned < SCANNED ? request.next : this.lookUp(source, tag);
    }
    return request;
  }

  private lookUp(source: number, tag: number): Request | undefined {
    let oldest;
    for (const key of [...patternsOf(source, tag), keyOf(ANY_SOURCE, ANY_TAG)]) {
      const node = this.oldestUnder(key);
      if (node !== undefined && (oldest === undefined || node.order < oldest.order)) oldest = node;
    }
    return oldest?.entry;
  }
}

export class UnexpectedQueue extends MatchQueue<Message> {
  protected keysOf({ peer, tag }: Message): number[] {
    return patternsOf(peer, tag);
  }

  /** The oldest message that matches a pattern. */
  find(source: number, tag: number): Message | undefined {
    let message = this.first;
    for (let scanned = 0; message !== undefined; message = message.next) {
      if ((source === message.peer || source === ANY_SOURCE) && (tag === message.tag || tag === ANY_TAG))
        return message;
      if (++scanned === SCANNED) return this.oldestUnder(keyOf(source, tag))?.entry;
    }
    return undefined;
  }
}
