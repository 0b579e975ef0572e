import type { Convertor } from '../data/convertor.js';
import { type Blocks, Page } from './blocks.js';
import { flowOf } from './digest.js';
import { NumberSet } from './number-set.js';
import { type Entry, type FlowRange, Segment, SegmentReader } from './segment.js';

/** The unit in which the log is freed. */
const SEGMENT_BLOCKS = 16;

/** The sending end of a flow. */
export class SendFlow {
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
  readonly flows: readonly { id: number; next: number; chain: number; covered: number[] }[];
  readonly segments: readonly { blocks: number; entries: number; ranges: readonly FlowRange[] }[];
}

/** The messages sent to one peer that it could need again, and a cursor for sending them. */
export class PayloadLog {
  readonly flows: Map<number, SendFlow> = new Map();
  /** The flows that `retire` has dropped, until the peer is told. */
  readonly retired: number[] = [];

  /** The last is open, and the rest are sealed. */
  private segments: Segment[];
  private reader: SegmentReader | undefined = undefined;
  private readerIndex: number = 0;
  private lastFlow: SendFlow | undefined = undefined;

  constructor(private readonly blocks: Blocks) {
    this.segments = [this.newSegment()];
  }

  /** True from `rewind` or `readFromHere` until `read` finds the end. */
  get reading(): boolean {
    return this.reader !== undefined;
  }

  flow(id: number): SendFlow {
    if (this.lastFlow?.id === id) return this.lastFlow;
    let flow = this.flows.get(id);
    if (flow === undefined) this.flows.set(id, (flow = new SendFlow(id)));
    return (this.lastFlow = flow);
  }

  /** Logs the flow's next message. */
  append(
    flow: SendFlow,
    data: Convertor,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
  ): void {
    const segment = this.segments[this.segments.length - 1];
    segment.write(data, context, tag, signature, stamp, flow.next++);
    if (segment.blocks.length >= SEGMENT_BLOCKS) this.seal();
  }

  /** Undefined if it has been freed. */
  find(flow: number, number: number): Entry | undefined {
    const spans = (range: FlowRange): boolean =>
      range.flow === flow && range.from <= number && number < range.to;
    const reader = new SegmentReader(
      this.segments.find(({ ranges }) => ranges.some(spans)) ?? this.segments.at(-1)!,
    );
    let entry;
    do entry = reader.next();
    while (entry !== undefined && (entry.number !== number || flowOf(entry.context) !== flow));
    return entry;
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

  /** Drops the flows of closed contexts that the peer has covered. Call only for a checkpoint: no replay of it sends in them. */
  retire(isOpen: (flow: number) => boolean): void {
    if (this.reading) return;
    const done = [...this.flows.values()].filter(
      ({ id, next, covered }) => !isOpen(id) && next > 0 && covered.countIn(0, next) === next,
    );
    if (done.length > 0) this.collect();
    for (const { id } of done) {
      this.flows.delete(id);
      this.retired.push(id);
    }
    this.lastFlow = undefined;
  }

  /** `records` gives the rest, and must follow at once. */
  save(): SavedLog {
    this.collect();
    return {
      flows: Array.from(this.flows.values(), ({ id, next, chain, covered }) => {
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
    for (const { id, next, chain, covered } of saved.flows) {
      Object.assign(this.flow(id), { next, chain, sealed: next }).covered.addAll(covered);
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

  private newSegment(): Segment {
    return new Segment(this.blocks);
  }

  private seal(): void {
    const segment = this.segments[this.segments.length - 1];
    if (segment.entries === 0) return;
    const ranges: FlowRange[] = [];
    for (const flow of this.flows.values()) {
      if (flow.sealed < flow.next) ranges.push({ flow: flow.id, from: flow.sealed, to: flow.next });
      flow.sealed = flow.next;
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

  private wantedIn({ flow, from, to }: FlowRange): number {
    return to - from - this.flow(flow).covered.countIn(from, to);
  }

  private compacted(segment: Segment): Segment {
    const smaller = this.newSegment();
    const reader = new SegmentReader(segment);
    for (let entry; (entry = reader.next());) {
      const { data, context, tag, signature, number } = entry;
      if (this.flow(flowOf(context)).covered.has(number)) continue;
      smaller.write(data, context, tag, signature, entry.stamp, number);
    }
    smaller.seal(segment.ranges.filter((range) => this.wantedIn(range) > 0));
    return smaller;
  }
}
