const FEWEST_BUCKETS = 8;
/** An emptied table keeps this many, so that each window of a stream does not grow it again. */
const KEPT_BUCKETS = 256;
const GOLDEN_RATIO = 0x9e3779b1 | 0;

export interface Identified<T> {
  readonly id: number;
  /** For the table that holds it. */
  nextInBucket: T | undefined;
}

function emptyBuckets<T>(count: number): (T | undefined)[] {
  return new Array<T | undefined>(count).fill(undefined);
}

/**
 * Short-lived things, by message number. A Map with such turnover makes new storage all the time, and V8 links each
 * to the next. Once one is in the old generation, scavenges keep all that ever passed through, and take milliseconds.
 */
export class IdTable<T extends Identified<T>> {
  size: number = 0;
  private buckets: (T | undefined)[] = emptyBuckets(FEWEST_BUCKETS);

  get(id: number): T | undefined {
    let item = this.buckets[this.bucketOf(id)];
    while (item !== undefined && item.id !== id) item = item.nextInBucket;
    return item;
  }

  add(item: T): void {
    if (this.size === this.buckets.length) this.grow();
    this.link(item);
    this.size++;
  }

  /** Does nothing if it is not there. */
  remove(item: T): void {
    const bucket = this.bucketOf(item.id);
    let before: T | undefined = undefined;
    for (let at = this.buckets[bucket]; at !== item; at = at.nextInBucket) {
      if (at === undefined) return;
      before = at;
    }
    if (before === undefined) this.buckets[bucket] = item.nextInBucket;
    else before.nextInBucket = item.nextInBucket;
    item.nextInBucket = undefined;
    if (--this.size === 0 && this.buckets.length > KEPT_BUCKETS) this.clear();
  }

  /** By id. */
  toArray(): T[] {
    return this.unordered().sort((a, b) => a.id - b.id);
  }

  clear(): void {
    this.buckets = emptyBuckets(FEWEST_BUCKETS);
    this.size = 0;
  }

  private unordered(): T[] {
    const items = [];
    for (const first of this.buckets)
      for (let item = first; item !== undefined; item = item.nextInBucket) items.push(item);
    return items;
  }

  private grow(): void {
    const items = this.unordered();
    this.buckets = emptyBuckets(2 * this.buckets.length);
    for (const item of items) this.link(item);
  }

  private link(item: T): void {
    const bucket = this.bucketOf(item.id);
    item.nextInBucket = this.buckets[bucket];
    this.buckets[bucket] = item;
  }

  /** The product's top bits, which spread ids of any stride. */
  private bucketOf(id: number): number {
    return Math.imul(id, GOLDEN_RATIO) >>> (Math.clz32(this.buckets.length) + 1);
  }
}
