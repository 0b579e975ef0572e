import { copyBytes, Skew, skewedBytes } from '../../lib/base/bytes.js';
import { sockets } from '../../lib/base/sockets.js';
import type { Rail, RailSink, Span } from '../btl.js';
import {
  checkOf,
  frameBytes,
  GOODBYE,
  HEAD_WORDS,
  headCrcOf,
  LONG_PAYLOAD,
  LONGEST_PAYLOAD,
  PING,
  PREFIX_BYTES,
  PREFIX_WORDS,
} from './framing.js';

const SMALLEST_BUFFER = 2048;
/** Short frames are read many at a time, up to about this much. */
const LARGEST_BATCH = 128 * 1024;
/** A read goes this far past the end of a long frame: enough for the next one's header, and little to move. */
const LOOK_AHEAD = 64;

export type Ending = 'damaged' | 'goodbye';

/** Where the payload of the frame at the front of the buffer is going. */
const enum Route {
  Undecided,
  Buffer,
  InPlace,
  Nowhere,
}

/** Cuts one connection's incoming bytes into frames, and reads long payloads to where the sink wants them. */
export class FrameReader {
  /** Set when nothing more may be read. */
  ending: Ending | undefined = undefined;
  private bytes: Uint8Array = new Uint8Array(SMALLEST_BUFFER);
  private words: Int32Array = new Int32Array(this.bytes.buffer);
  private start: number = 0;
  private end: number = 0;
  /** The size of the frame that begins at `start`, or 0 until its prefix has come. */
  private awaited: number = 0;
  /** How much a read asks for. It falls after a payload has gone in place, since the next probably could too. */
  private reach: number = SMALLEST_BUFFER;
  private filledUp: boolean = false;
  private route: Route = Route.Undecided;
  /** What has yet to come of a payload that bypasses the buffer. Its header stays at `start` meanwhile. */
  private missing: number = 0;
  /** Where a payload lies that the last read completed. */
  private placed: Span | undefined = undefined;

  constructor(
    private readonly fd: number,
    private readonly rail: Rail,
    private readonly sink: RailSink,
  ) {}

  /** In the middle of a frame, or with more probably waiting. */
  get hungry(): boolean {
    return this.end > this.start || this.filledUp;
  }

  /** One read, whose result it passes on. `deliver` must follow one that brought bytes. */
  fill(): number {
    if (this.awaited > LONG_PAYLOAD && this.route !== Route.Buffer) {
      const count = this.fillLong();
      if (count !== undefined) return count;
    }
    if (this.filledUp) this.reach = Math.min(this.reach * 2, LARGEST_BATCH);
    return this.readUpTo(
      this.route === Route.Buffer ? this.awaited + LOOK_AHEAD : Math.max(this.reach, this.shortFrameEnd),
    );
  }

  /** Hands over each whole frame, and counts them. */
  deliver(): number {
    if (this.route >= Route.InPlace) return this.missing > 0 ? 0 : this.deliverPlaced();
    const { words, bytes, rail, sink } = this;
    let frames = 0;
    while (this.end - this.start >= PREFIX_BYTES && this.ending === undefined) {
      const at = this.start >> 2;
      const length = words[at];
      if (words[at + 1] !== checkOf(length) || length < GOODBYE || length > LONGEST_PAYLOAD) {
        this.ending = 'damaged';
      } else if (length === GOODBYE) {
        this.ending = 'goodbye';
      } else if (length === PING) {
        this.start += PREFIX_BYTES;
      } else {
        this.awaited = frameBytes(length);
        if (this.end - this.start < this.awaited) break;
        this.start += this.awaited;
        this.awaited = 0;
        this.route = Route.Undecided;
        frames++;
        sink.receive(rail, words, at + PREFIX_WORDS, bytes, this.start - length, length);
      }
    }
    if (this.start === this.end) this.start = this.end = 0;
    return frames;
  }

  /** Gives back the memory of a connection that has gone quiet. */
  shrink(): void {
    if (this.end > 0 || this.bytes.length === SMALLEST_BUFFER) return;
    this.reach = SMALLEST_BUFFER;
    this.resize(SMALLEST_BUFFER);
  }

  private get shortFrameEnd(): number {
    return this.awaited > 0 && this.words[this.start >> 2] < LONG_PAYLOAD ? this.awaited + LOOK_AHEAD : 0;
  }

  /** Reads until the buffer holds so much, counted from the frame at its front. */
  private readUpTo(size: number): number {
    if (size > this.bytes.length) {
      this.resize(Math.ceil(size / SMALLEST_BUFFER) * SMALLEST_BUFFER);
    } else if (this.start > 0) {
      this.bytes.copyWithin(0, this.start, this.end);
      this.end -= this.start;
      this.start = 0;
    }
    const room = size - this.end;
    const count = sockets.read(this.fd, this.bytes, this.end, room);
    if (count > 0) this.end += count;
    this.filledUp = count === room;
    return count;
  }

  /** As `fill`, but undefined if the read is for the buffer after all. */
  private fillLong(): number | undefined {
    const at = this.start >> 2;
    const length = this.words[at];
    const payloadAt = this.start + this.awaited - length;
    if (length < LONG_PAYLOAD || this.end < payloadAt) return undefined;
    const first = this.route === Route.Undecided;
    // A damaged header goes the ordinary way, and the sink's own checksum finds it.
    const asks = first
      ? this.words[at + HEAD_WORDS] === headCrcOf(this.words, at)
      : this.route === Route.InPlace;
    const span = asks ? this.sink.placeOf(this.rail, this.words, at + PREFIX_WORDS, length) : undefined;
    this.route = span !== undefined ? Route.InPlace : first ? Route.Buffer : Route.Nowhere;
    if (first) {
      if (span === undefined) return undefined;
      copyBytes(this.bytes, payloadAt, span.bytes, span.offset, this.end - payloadAt);
      this.missing = length - (this.end - payloadAt);
      this.end = payloadAt;
      this.reach = SMALLEST_BUFFER;
    }
    const count =
      span === undefined
        ? this.skip()
        : sockets.read(this.fd, span.bytes, span.offset + length - this.missing, this.missing);
    if (count > 0) this.missing -= count;
    if (this.missing === 0) this.placed = span;
    this.filledUp = false;
    return count;
  }

  private skip(): number {
    const kept = this.end - this.start;
    const count = this.readUpTo(kept + Math.min(this.missing, LARGEST_BATCH));
    this.end = kept;
    return count;
  }

  private deliverPlaced(): number {
    const { placed, words } = this;
    const at = this.start >> 2;
    this.placed = undefined;
    this.route = Route.Undecided;
    this.start = this.end = this.awaited = 0;
    if (placed === undefined) return 0;
    this.sink.receive(this.rail, words, at + PREFIX_WORDS, placed.bytes, placed.offset, words[at]);
    return 1;
  }

  private resize(size: number): void {
    const bytes = skewedBytes(size, Skew.Socket);
    bytes.set(this.bytes.subarray(this.start, this.end));
    this.bytes = bytes;
    this.words = new Int32Array(bytes.buffer, bytes.byteOffset);
    this.end -= this.start;
    this.start = 0;
  }
}
