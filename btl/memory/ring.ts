// A queue of frames with one writer and one reader, who may be in different processes.
//
// A record starts on a cache line: a marker word, then a frame's header and payload. The marker holds
// a length and which lap of the ring it was written on, so the reader polls the very line that it needs next.
// A record that starts near the end runs on into an overhang, so none is ever split.
//
// Memory changes hands only through `release`, `acquire` and Atomics, which order the plain accesses on arm64 too.
import { copyBytes, NO_BYTES } from '../../lib/base/bytes.js';
import type { Outlet, Rail, RailSink, Span } from '../btl.js';

// Enums, because V8 loads and checks a module's constants at each use.
const enum Size {
  Line = 64,
  /** The marker and the header. */
  PayloadAt = 48,
  Control = 256,
}

/** Keeps one busy peer from starving the others. */
const FRAMES_PER_POLL = 64;

const enum Marker {
  LengthMask = 0x00ffffff,
  LapMask = ~LengthMask,
  EvenLap = 0x35000000,
  OddLap = 0x4a000000,
}

/** Words after the overhang. The writer reads the first at every send, so it has its lines to itself. */
const enum Control {
  ReaderAsleep = 0,
  ReaderPosition = 32,
  WriterAsleep = 33,
}

const X64 = process.arch === 'x64';
/** Loads before all later accesses. On x86-64 every load does, and an Atomics call would add 8 ns. */
const acquire: (words: Int32Array, at: number) => number = X64 ? (words, at) => words[at] : Atomics.load;
/** Stores after all earlier accesses. On x86-64 every store does, and a plain one does not wait for its cache line. */
const release: (words: Int32Array, at: number, value: number) => void = X64
  ? (words, at, value) => void (words[at] = value)
  : Atomics.store;

const NO_WORDS = new Int32Array(0);

/** What `RingReader.deliver` returns on meeting a record that no writer could have made. */
export const DAMAGED = -1;

export interface RingShape {
  /** A power of two, and at least four times `maxPayload`. */
  readonly ringBytes: number;
  readonly maxPayload: number;
}

function wholeLines(bytes: number): number {
  return (bytes + Size.Line - 1) & -Size.Line;
}

/** The memory that a ring takes, from the start of its buffer. */
export function ringFootprint(shape: RingShape): number {
  return shape.ringBytes + wholeLines(Size.PayloadAt + shape.maxPayload) + Size.Control;
}

abstract class RingEnd {
  words: Int32Array = NO_WORDS;
  protected bytes: Uint8Array = NO_BYTES;
  protected ringBytes: number = 0;
  protected control: number = 0;
  /** Where the next record starts, in bytes, and the marker of this lap. */
  protected start: number = 0;
  protected lap: number = Marker.EvenLap;
  private wakeOtherEnd: (() => void) | undefined = undefined;

  /** @param wakeOtherEnd Called only when the other end has said that it sleeps. */
  attach(buffer: ArrayBuffer, shape: RingShape, wakeOtherEnd: () => void): void {
    this.words = new Int32Array(buffer);
    this.bytes = new Uint8Array(buffer);
    this.ringBytes = shape.ringBytes;
    this.control = (ringFootprint(shape) - Size.Control) >> 2;
    this.wakeOtherEnd = wakeOtherEnd;
  }

  /** In bytes, counted over two laps so that a full ring differs from an empty one. */
  protected get position(): number {
    return this.lap === Marker.EvenLap ? this.start : this.start + this.ringBytes;
  }

  /** Moves past a record, and gives the bytes of the ring proper that it takes. */
  protected advance(length: number): number {
    const { start, ringBytes } = this;
    const end = Math.min((start + length + Size.PayloadAt + Size.Line - 1) & -Size.Line, ringBytes);
    // With no branch, which V8 would compile before it had ever been taken.
    this.lap ^= ((ringBytes - 1 - end) >> 31) & (Marker.EvenLap ^ Marker.OddLap);
    this.start = end & (ringBytes - 1);
    return end - start;
  }

  protected wake(flag: number): void {
    if (Atomics.exchange(this.words, this.control + flag, 0) !== 0) this.wakeOtherEnd!();
  }
}

export class RingWriter extends RingEnd implements Outlet {
  /** Free bytes, as of the last look at the reader's position. */
  private room: number = 0;
  /** The room that the last refused frame needed, else 0. */
  private wanted: number = 0;
  /** Of the payload reserved. */
  private length: number = 0;

  /**
   * @param connect Tries to `attach` a ring, while there is none.
   * @param full Hears of each refusal for want of room.
   */
  constructor(
    private readonly connect: () => boolean,
    private readonly full?: () => void,
  ) {
    super();
  }

  get attached(): boolean {
    return this.words !== NO_WORDS;
  }

  detach(): void {
    this.words = NO_WORDS;
    this.bytes = NO_BYTES;
    this.room = this.wanted = 0;
  }

  // The payload goes first, so that the line that the reader polls is written in one go.
  reserve(payload: Uint8Array, offset: number, length: number): number {
    if (Size.PayloadAt + length > this.room && !this.findRoom(Size.PayloadAt + length)) return -1;
    this.length = length;
    if (payload !== this.bytes) copyBytes(payload, offset, this.bytes, this.start + Size.PayloadAt, length);
    return (this.start >> 2) + 1;
  }

  nextPayload(length: number): Span | undefined {
    if (Size.PayloadAt + length > this.room && !this.findRoom(Size.PayloadAt + length)) return undefined;
    return { bytes: this.bytes, offset: this.start + Size.PayloadAt, length };
  }

  commit(): boolean {
    const { words, start, lap, length } = this;
    this.room -= this.advance(length);
    // Old bytes where the next marker will go must not pass for one. Looking first leaves that line in the reader's cache.
    if ((words[this.start >> 2] & Marker.LapMask) === this.lap) words[this.start >> 2] = 0;
    release(words, start >> 2, lap | length);
    // A fence here would wait for the reader's cache line. Without one, a reader that is just falling asleep looks twice.
    if (acquire(words, this.control + Control.ReaderAsleep) !== 0) this.wake(Control.ReaderAsleep);
    return false;
  }

  /** True once after a refusal, when the refused frame would fit. */
  unblocked(): boolean {
    if (this.wanted === 0 || this.measureRoom() < this.wanted) return false;
    this.wanted = 0;
    return true;
  }

  /** Asks to be woken when a refused frame may fit. False if it does already. */
  arm(): boolean {
    if (this.wanted === 0) return true;
    Atomics.store(this.words, this.control + Control.WriterAsleep, 1);
    return this.measureRoom() < this.wanted;
  }

  disarm(): void {
    if (this.wanted !== 0) this.words[this.control + Control.WriterAsleep] = 0;
  }

  private findRoom(recordBytes: number): boolean {
    if (!this.attached && !this.connect()) return false;
    if (recordBytes <= this.measureRoom()) return true;
    this.wanted = recordBytes;
    this.full?.();
    return false;
  }

  private measureRoom(): number {
    const read = Atomics.load(this.words, this.control + Control.ReaderPosition);
    return (this.room = this.ringBytes - ((this.position - read) & (2 * this.ringBytes - 1)));
  }
}

export class RingReader extends RingEnd {
  private readonly maxPayload: number;
  /** Bytes read that the writer does not know of yet. */
  private unreported: number = 0;
  private stopped: boolean = false;

  constructor(buffer: ArrayBuffer, shape: RingShape, wakeWriter: () => void) {
    super();
    this.attach(buffer, shape, wakeWriter);
    this.maxPayload = shape.maxPayload;
  }

  /** Whether `deliver` has work. It is a cheap hint, with no ordering. */
  peek(): boolean {
    return (this.words[this.start >> 2] & Marker.LapMask) === this.lap;
  }

  /** Hands frames to the sink and counts them, or returns DAMAGED. Call it after `peek` has said yes. */
  deliver(sink: RailSink, rail: Rail): number {
    const { words } = this;
    let count = 0;
    let wanted: boolean;
    do {
      const { start } = this;
      const length = acquire(words, start >> 2) & Marker.LengthMask;
      if (length > this.maxPayload) return DAMAGED;
      const span = this.advance(length);
      wanted = sink.receive(rail, words, (start >> 2) + 1, this.bytes, start + Size.PayloadAt, length);
      // An emptied ring thus shows at least three quarters free, which any record fits.
      if ((this.unreported += span) >= this.ringBytes >> 2) this.report();
    } while (++count < FRAMES_PER_POLL && wanted !== false && !this.stopped && this.peek());
    return count;
  }

  /** Asks to be woken by the next frame. False if one is waiting. */
  arm(): boolean {
    Atomics.store(this.words, this.control + Control.ReaderAsleep, 1);
    return (Atomics.load(this.words, this.start >> 2) & Marker.LapMask) !== this.lap;
  }

  disarm(): void {
    this.words[this.control + Control.ReaderAsleep] = 0;
  }

  /** Ends a `deliver` that is under way, and lets go of the ring, since an error's stack trace may keep this reader. */
  stop(): void {
    this.stopped = true;
    this.words = NO_WORDS;
    this.bytes = NO_BYTES;
  }

  private report(): void {
    if (this.stopped) return;
    this.unreported = 0;
    Atomics.store(this.words, this.control + Control.ReaderPosition, this.position);
    if (acquire(this.words, this.control + Control.WriterAsleep) !== 0) this.wake(Control.WriterAsleep);
  }
}
