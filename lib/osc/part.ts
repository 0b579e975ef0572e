import { addressOf, keepInPlace } from '../base/alloc.js';
import type { ElementType } from '../coll/element.js';
import { NAMED_OPS, isBitwise } from '../coll/ops/op.js';
import { BOUNCE, type Convertor, convertorOf, copyBetween } from '../data/convertor.js';
import { dropGuard, takeGuard } from './guard.js';
import { LockQueue } from './lock-queue.js';
import { Argument, Descriptor, Header, native, REPLACE } from './native.js';

const PAGE_BYTES = 4096;
/** On a cache line of its own, since every access reads it. */
const LEFT_WORD = Header.Words;
const QUEUE_WORD = LEFT_WORD + 16;

/** Up to here a loop is quicker than a call into C. */
const LOOP_BYTES = 8;

const { arguments: given } = native;
const BOUNCE_ADDRESS = addressOf(BOUNCE, 0, 1);

function headerBytes(ranks: number): number {
  return Math.ceil((4 * (QUEUE_WORD + LockQueue.wordsFor(ranks))) / PAGE_BYTES) * PAGE_BYTES;
}

/** How much memory a part of so many bytes takes, in a window of so many ranks. */
export function segmentBytes(ranks: number, bytes: number): number {
  return headerBytes(ranks) + Math.ceil(bytes / 8) * 8;
}

/** A bit for each operator that an accumulate may have. */
export function operatorsOf({ isFloat }: ElementType): number {
  return NAMED_OPS.reduce(
    (bits, op, number) => (isFloat && isBitwise(op) ? bits : bits | (1 << number)),
    1 << REPLACE,
  );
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
  private readonly descriptor: Int32Array = new Int32Array(new ArrayBuffer(4 * Descriptor.Words));
  private readonly descriptorAddress: number = addressOf(this.descriptor, 0, 1);

  /** @param contended Whether other processes may map it. */
  constructor(
    private readonly segment: ArrayBuffer,
    ranks: number,
    readonly bytes: number,
    readonly type: ElementType,
    readonly contended: boolean,
  ) {
    this.header = new Int32Array(segment, 0, headerBytes(ranks) / 4);
    this.lock = new LockQueue(this.header.subarray(QUEUE_WORD));
    this.data = convertorOf(this.view());
    this.address = this.data.address();
    const pointers = new BigUint64Array(this.descriptor.buffer);
    pointers[Descriptor.Header / 2] = BigInt(contended ? addressOf(this.header, 0, 1) : 0);
    pointers[Descriptor.Elements / 2] = BigInt(this.address);
    this.descriptor[Descriptor.Type] = type.number;
  }

  /** Whether its rank has finalized. */
  get left(): boolean {
    return this.header[LEFT_WORD] !== 0;
  }

  markLeft(): void {
    Atomics.store(this.header, LEFT_WORD, 1);
  }

  /** Says that this process will update another's part. Call before any rank can. */
  becomeGuest(): void {
    this.descriptor[Descriptor.User] = Atomics.add(this.header, Header.Guests, 1) + 1;
  }

  /** Says that a program other than the owner's may use Atomics on it. */
  expose(): void {
    this.header[Header.Exposed] = 1;
    this.passGuard();
  }

  /** Says that the owner's program will not run, and so cannot use Atomics, until `unpark`. */
  park(): void {
    Atomics.store(this.header, Header.Parked, 1);
  }

  unpark(): void {
    this.header[Header.Parked] = 0;
    this.passGuard();
  }

  /** A new buffer on the elements, which keeps them mapped for as long as it is held. */
  view(): ArrayBuffer {
    if (this.bytes === 0) return new ArrayBuffer(0);
    return keepInPlace(native.within(this.segment, this.header.byteLength, this.bytes));
  }

  write(data: Convertor, offset: number): void {
    if (data.scatter !== undefined || data.length <= LOOP_BYTES)
      copyBetween(data, 0, this.data, offset, data.length);
    else copy(this.address + offset, data.address(), data.length);
  }

  read(into: Convertor, offset: number): void {
    if (into.scatter !== undefined || into.length <= LOOP_BYTES)
      copyBetween(this.data, offset, into, 0, into.length);
    else copy(into.address(), this.address + offset, into.length);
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

  /** Applies a run of accumulates, as a batch has them. */
  accumulateAll(records: number, bytes: number): void {
    given[Argument.Part] = this.descriptorAddress;
    given[Argument.Source] = records;
    given[Argument.Bytes] = bytes;
    native.accumulateAll();
  }

  /** `operands` and `before` are addresses. */
  fetch(operands: number, offset: number, op: number, before: number): void {
    this.describe(operands, offset, op);
    given[Argument.Target] = before;
    native.fetch();
  }

  private describe(source: number, offset: number, op: number): void {
    given[Argument.Part] = this.descriptorAddress;
    given[Argument.Offset] = offset;
    given[Argument.Source] = source;
    given[Argument.Op] = op;
  }

  /** Waits out an update that took no care for Atomics. */
  private passGuard(): void {
    takeGuard(this.header, Header.FirstGuard);
    dropGuard(this.header, Header.FirstGuard);
  }
}
