/** First in, first out, in constant time; `Array.shift` is linear once an array is long. */
export class Queue<T> {
  private incoming: T[] = [];
  private outgoing: T[] = [];

  get length(): number {
    return this.incoming.length + this.outgoing.length;
  }

  push(item: T): void {
    this.incoming.push(item);
  }

  /** Puts an item back at the front. */
  unshift(item: T): void {
    this.outgoing.push(item);
  }

  shift(): T | undefined {
    if (this.outgoing.length === 0 && this.incoming.length <= 1) return this.incoming.pop();
    if (this.outgoing.length === 0) [this.incoming, this.outgoing] = [this.outgoing, this.incoming.reverse()];
    return this.outgoing.pop();
  }
}
