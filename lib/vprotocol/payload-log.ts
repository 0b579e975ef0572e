import { Contiguous, Parts, type Payload } from '../data/convertor.js';
import { type Blocks, Page } from './blocks.js';
import { laneOf, mix, shortSum, stampOf } from './digest.js';
import { NumberSet } from './number-set.js';
import { type Entry, type LaneRange, Segment, SegmentReader } from './segment.js';
import type { Surroundings } from './surroundings.js';

/** The unit in which the log is freed. */
const SEGMENT_BLOCKS = 16;

/** The sending end of a lane. */
export class Lane {
  /** The number of the next message. */
  next: number = 0;
  chain: number = 0;
  /** The number that the receiver will give the next envelope. */
  announced: number = 0;
  /** Messages before this are in sealed segments, or gone. */
  sealed: number = 0;
  /** The messages that the receiver's checkpoint has consumed. */
  readonly covered: NumberSet = new NumberSet();

  constructor(readonly id: number) {}
}

/** A payload log in a checkpoint. Its blocks follow as records of their own. */
export interface SavedLog {
  readonly lanes: readonly { id: number; next: number; chain: number; covered: number[] }[];
  readonly segments: readonly { blocks: number; entries: number; ranges: readonly LaneRange[] }[];
}

/** The messages sent to one peer that it could need again, and a cursor for sending them. */
export class PayloadLog {
  readonly lanes: Map<number, Lane> = new Map();
  /** The lanes that `retire` has dropped, until the peer is told. */
  readonly retired: number[] = [];
  // Of the message last appended. The digest stands for it alone.
  length: number = 0;
  digest: number = 0;

  /** The last is open, and the rest are sealed. */
  private segments: Segment[];
  private reader: SegmentReader | undefined = undefined;
  private readerIndex: number = 0;
  private lastLane: Lane | undefined = undefined;
  private readonly source: Contiguous = new Contiguous();

  constructor(
    private readonly blocks: Blocks,
    private readonly around: Pick<Surroundings, 'checksum' | 'valueDigest'>,
  ) {
    this.segments = [this.newSegment()];
  }

  /** True from `rewind` or `readFromHere` until `read` finds the end. */
  get reading(): boolean {
    return this.reader !== undefined;
  }

  lane(id: number): Lane {
    if (this.lastLane?.id === id) return this.lastLane;
    let lane = this.lanes.get(id);
    if (lane === undefined) this.lanes.set(id, (lane = new Lane(id)));
    return (this.lastLane = lane);
  }

  /** Logs the lane's next message, and gives its stamp. */
  append(lane: Lane, data: Payload, context: number, tag: number, signature: number, sync: boolean): number {
    const source = this.source.bind(data, this.blocks.views);
    const parts = data instanceof Parts ? data : undefined;
    const segment = this.segments[this.segments.length - 1];
    const bytesSum = segment.write(source, parts, context, tag, signature, lane.next++);
    // Equal values may differ in their bytes, and even in their length.
    const content =
      parts === undefined ? mix(bytesSum, source.length) : this.around.valueDigest(parts, signature);
    this.length = source.length;
    const stamp = stampOf(this.chain(lane, content, context, tag, signature), sync);
    segment.stamp(stamp);
    this.source.unbind();
    if (segment.blocks.length >= SEGMENT_BLOCKS) this.seal();
    return stamp;
  }

  /** The first half of `append` for a short standard send, which can then leave before it is copied. */
  stampShort(lane: Lane, bytes: Uint8Array, context: number, tag: number, signature: number): number {
    const content = mix(shortSum(bytes, 0, bytes.length), bytes.length);
    return stampOf(this.chain(lane, content, context, tag, signature), false);
  }

  appendShort(
    lane: Lane,
    bytes: Uint8Array,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
  ): void {
    const segment = this.segments[this.segments.length - 1];
    segment.writeShort(bytes, context, tag, signature, lane.next++, stamp);
    if (segment.blocks.length >= SEGMENT_BLOCKS) this.seal();
  }

  rewind(): void {
    this.readerIndex = 0;
    this.reader = new SegmentReader(this.segments[0]);
  }

  /** Makes the next message appended the next one read. */
  readFromHere(): void {
    this.readerIndex = this.segments.length - 1;
    this.reader = new SegmentReader(this.segments[this.readerIndex]);
    this.reader.toEnd();
  }

  read(): Entry | undefined {
    while (this.reader !== undefined) {
      const entry = this.reader.next();
      if (entry !== undefined) return entry;
      const segment = this.segments.at(++this.readerIndex);
      this.reader = segment && new SegmentReader(segment);
    }
    return undefined;
  }

  /** Frees the covered messages, but for those that the cursor has yet to pass. */
  collect(): void {
    this.seal();
    const end = this.reading ? this.readerIndex : this.segments.length - 1;
    const kept = this.segments.slice(0, end).flatMap((segment) => this.uncovered(segment));
    this.segments = kept.concat(this.segments.slice(end));
    this.readerIndex = kept.length;
  }

  /** Drops the lanes of closed contexts that the peer has covered. Call only for a checkpoint: no replay of it sends in them. */
  retire(isOpen: (lane: number) => boolean): void {
    if (this.reading) return;
    const done = [...this.lanes.values()].filter(
      ({ id, next, covered }) => !isOpen(id) && next > 0 && covered.countIn(0, next) === next,
    );
    if (done.length > 0) this.collect();
    for (const { id } of done) {
      this.lanes.delete(id);
      this.retired.push(id);
    }
    this.lastLane = undefined;
  }

  clear(): void {
    for (const segment of this.segments) segment.free();
    this.segments = [this.newSegment()];
  }

  /** `records` gives the rest, and must follow at once. */
  save(): SavedLog {
    this.collect();
    return {
      lanes: Array.from(this.lanes.values(), ({ id, next, chain, covered }) => {
        return { id, next, chain, covered: covered.bounds };
      }),
      segments: this.segments.slice(0, -1).map(({ blocks, entries, ranges }) => {
        return { blocks: blocks.length, entries, ranges };
      }),
    };
  }

  *records(scratch: Page): Generator<Uint8Array> {
    for (const { blocks, used } of this.segments) {
      for (const [index, block] of blocks.entries()) {
        const { bytes } = this.blocks.open(block, scratch);
        yield index === blocks.length - 1 ? bytes.subarray(0, used) : bytes;
      }
    }
  }

  load(saved: SavedLog, nextRecord: () => Uint8Array): void {
    for (const { id, next, chain, covered } of saved.lanes) {
      Object.assign(this.lane(id), { next, chain, sealed: next }).covered.addAll(covered);
    }
    this.segments = saved.segments.map(({ blocks, entries, ranges }) => {
      const segment = Object.assign(this.newSegment(), { entries, ranges });
      while (segment.blocks.length < blocks) {
        const page = this.blocks.take();
        const record = nextRecord();
        page.bytes.set(record);
        segment.used = record.length;
        segment.blocks.push(this.blocks.keep(page));
      }
      return segment;
    });
    this.segments.push(this.newSegment());
  }

  private chain(lane: Lane, content: number, context: number, tag: number, signature: number): number {
    this.digest = mix(mix(mix(content, context), tag), signature);
    return (lane.chain = mix(lane.chain + 1, this.digest));
  }

  private newSegment(): Segment {
    return new Segment(this.blocks, this.around.checksum);
  }

  private seal(): void {
    const segment = this.segments[this.segments.length - 1];
    if (segment.entries === 0) return;
    const ranges: LaneRange[] = [];
    for (const lane of this.lanes.values()) {
      if (lane.sealed < lane.next) ranges.push({ lane: lane.id, from: lane.sealed, to: lane.next });
      lane.sealed = lane.next;
    }
    segment.seal(ranges);
    this.segments.push(this.newSegment());
  }

  /** What must stay of a segment. A message that waits long for its receive keeps none of its neighbours. */
  private uncovered(segment: Segment): Segment[] {
    const wanted = segment.ranges.reduce((sum, range) => sum + this.wantedIn(range), 0);
    if (wanted === segment.entries) return [segment];
    const kept = wanted === 0 ? [] : [this.compacted(segment)];
    segment.free();
    return kept;
  }

  private wantedIn({ lane, from, to }: LaneRange): number {
    return to - from - this.lane(lane).covered.countIn(from, to);
  }

  private compacted(segment: Segment): Segment {
    const smaller = this.newSegment();
    const reader = new SegmentReader(segment);
    for (let entry; (entry = reader.next());) {
      const { data, context, tag, signature, number } = entry;
      if (this.lane(laneOf(context)).covered.has(number)) continue;
      const parts = data instanceof Parts ? data : undefined;
      smaller.write(new Contiguous().bind(data), parts, context, tag, signature, number);
      smaller.stamp(entry.stamp);
    }
    smaller.seal(segment.ranges.filter((range) => this.wantedIn(range) > 0));
    return smaller;
  }
}
