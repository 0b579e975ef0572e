import { addressOf, keepInPlace } from '../base/alloc.js';
import type { ElementType } from '../coll/element.js';
import { NAMED_OPS, isBitwise } from '../coll/ops/op.js';
import { BOUNCE, type Convertor, convertorOf, copyBetween } from '../data/convertor.js';
import { LockQueue } from './lock-queue.js';
import { Argument, GUARD_BYTES, native } from './native.js';

const PAGE_BYTES = 4096;
/** On a cache line of its own, since every access reads it. */
const LEFT_WORD = GUARD_BYTES / 4;
const QUEUE_WORD = LEFT_WORD + 16;

const { arguments: given } = native;
const BOUNCE_ADDRESS = addressOf(BOUNCE, 0, 1);

function headerBytes(ranks: number): number {
  return Math.ceil((4 * (QUEUE_WORD + LockQueue.wordsFor(ranks))) / PAGE_BYTES) * PAGE_BYTES;
}

/** How much memory a part of so many bytes takes, in a window of so many ranks. */
export function segmentBytes(ranks: number, bytes: number): number {
  return headerBytes(ranks) + Math.ceil(bytes / 8) * 8;
}

export function applies(op: number, type: ElementType): boolean {
  return !(type.isFloat && isBitwise(NAMED_OPS[op]));
}

export function copy(target: number, source: number, bytes: number): void {
  given[Argument.Target] = target;
  given[Argument.Source] = source;
  given[Argument.Bytes] = bytes;
  native.copy();
}

/** One rank's share of a window, as mapped in this process. Offsets are in bytes, and already checked. */
export class Part {
  /** The elements alone. The program never sees this buffer, and so cannot transfer it. */
  readonly data: Convertor;
  readonly address: number;
  readonly lock: LockQueue;
  private readonly header: Int32Array;
  private readonly guards: number;

  /** @param contended Whether other processes may map it. */
  constructor(
    private readonly segment: ArrayBuffer,
    ranks: number,
    readonly bytes: number,
    readonly type: ElementType,
    contended: boolean,
  ) {
    this.header = new Int32Array(segment, 0, headerBytes(ranks) / 4);
    this.lock = new LockQueue(this.header.subarray(QUEUE_WORD));
    this.guards = contended ? addressOf(this.header, 0, 1) : 0;
    this.data = convertorOf(this.view());
    this.address = this.data.address();
  }

  /** Whether its rank has finalized. */
  get left(): boolean {
    return this.header[LEFT_WORD] !== 0;
  }

  markLeft(): void {
    Atomics.store(this.header, LEFT_WORD, 1);
  }

  /** A new buffer on the elements, which keeps them mapped for as long as it is held. */
  view(): ArrayBuffer {
    if (this.bytes === 0) return new ArrayBuffer(0);
    return keepInPlace(native.within(this.segment, this.header.byteLength, this.bytes));
  }

  write(data: Convertor, offset: number): void {
    if (data.scatter === undefined) copy(this.address + offset, data.address(), data.length);
    else copyBetween(data, 0, this.data, offset, data.length);
  }

  read(into: Convertor, offset: number): void {
    if (into.scatter === undefined) copy(into.address(), this.address + offset, into.length);
    else copyBetween(this.data, offset, into, 0, into.length);
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    if (data.scatter === undefined) return this.accumulateFrom(data.address(), offset, data.length, op);
    for (let done = 0; done < data.length; done += BOUNCE.length) {
      const bytes = Math.min(BOUNCE.length, data.length - done);
      data.pack(done, BOUNCE, 0, bytes);
      this.accumulateFrom(BOUNCE_ADDRESS, offset + done, bytes, op);
    }
  }

  accumulateFrom(source: number, offset: number, bytes: number, op: number): void {
    this.describe(source, offset, op);
    given[Argument.Bytes] = bytes;
    native.accumulate();
  }

  /** `operands` and `before` are addresses. */
  fetch(operands: number, offset: number, op: number, before: number): void {
    this.describe(operands, offset, op);
    given[Argument.Before] = before;
    native.fetch();
  }

  private describe(source: number, offset: number, op: number): void {
    given[Argument.Target] = this.address + offset;
    given[Argument.Source] = source;
    given[Argument.Guards] = this.guards;
    given[Argument.Type] = this.type.number;
    given[Argument.Op] = op;
  }
}
