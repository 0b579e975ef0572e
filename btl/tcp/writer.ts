import { copyBytes, NO_BYTES } from '../../lib/base/bytes.js';
import { sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import { Commit } from '../btl.js';
import { checkOf, frameBytes, HEAD_BYTES, PREFIX_BYTES, PREFIX_WORDS } from './framing.js';
import type { Lender } from './lender.js';

const SMALLEST_BUFFER = 1024;
/** A batch is written once it is this long. */
const BATCH_BYTES = 128 * 1024;
/** A payload this long goes to the kernel from the caller's memory. */
const DIRECT_BYTES = 8 * 1024;
/** In a batch, a copy that saves a system call pays up to here. */
const BATCHED_DIRECT_BYTES = 48 * 1024;
/** Below this, a copy costs less than the calls that avoid it. */
const LENT_BYTES = 128 * 1024;

/** One connection's outgoing bytes: a batch that is being gathered, or what the kernel had no room for. */
export class FrameWriter {
  /** The kernel has refused bytes. Nothing may be added until `flush` gets rid of them. */
  blocked: boolean = false;
  /** The errno that blocked it for good, or 0. */
  error: number = 0;
  private bytes: Uint8Array = new Uint8Array(SMALLEST_BUFFER);
  words: Int32Array = new Int32Array(this.bytes.buffer);
  private payload: Uint8Array = NO_BYTES;
  private offset: number = 0;
  private start: number = 0;
  private end: number = 0;

  constructor(
    private readonly fd: number,
    private readonly lender: Lender,
  ) {}

  /** As `Outlet.reserve`, for a writer that is not blocked. */
  reserve(payload: Uint8Array, offset: number, length: number): number {
    this.grow(this.end + (length < BATCHED_DIRECT_BYTES ? frameBytes(length) : frameBytes(length) - length));
    this.payload = payload;
    this.offset = offset;
    const at = this.end >> 2;
    this.words[at] = length;
    this.words[at + 1] = checkOf(length);
    return at + PREFIX_WORDS;
  }

  commit(how: Commit): boolean {
    const { payload, offset } = this;
    const length = this.words[this.end >> 2];
    const frameEnd = this.end + frameBytes(length);
    this.payload = NO_BYTES;
    if (length >= (how === Commit.Soon ? BATCHED_DIRECT_BYTES : DIRECT_BYTES)) {
      this.writeDirect(
        frameEnd - length,
        payload,
        offset,
        length,
        how === Commit.Lent && length >= LENT_BYTES,
      );
      return false;
    }
    copyBytes(payload, offset, this.bytes, frameEnd - length, length);
    this.end = frameEnd;
    if (how !== Commit.Soon || frameEnd >= BATCH_BYTES) this.flush();
    return this.end > 0;
  }

  /** Sends PING or GOODBYE. */
  signal(kind: number): void {
    if (this.blocked) return;
    this.grow(this.end + PREFIX_BYTES);
    this.words.set([kind, checkOf(kind)], this.end >> 2);
    this.end += PREFIX_BYTES;
    this.flush();
  }

  flush(): void {
    if (this.end === 0 || this.error !== 0) return;
    this.start += this.taken(sockets.write(this.fd, this.bytes, this.start, this.end - this.start));
    this.blocked = this.start < this.end;
    if (!this.blocked) this.start = this.end = 0;
  }

  /** Gives back the memory of a connection that has gone quiet. */
  shrink(): void {
    if (this.end === 0 && this.bytes.length > SMALLEST_BUFFER) this.adopt(new Uint8Array(SMALLEST_BUFFER));
  }

  private writeDirect(
    headLength: number,
    payload: Uint8Array,
    offset: number,
    length: number,
    lend: boolean,
  ): void {
    const taken = this.taken(
      lend
        ? this.lender.write(this.fd, this.bytes, headLength, payload, offset, length)
        : sockets.writePair(this.fd, this.bytes, 0, headLength, payload, offset, length),
    );
    this.end = 0;
    if (taken === headLength + length) return;
    // The caller gets its memory back on return, so the rest is kept here.
    const payloadTaken = Math.max(0, taken - headLength);
    this.start = Math.min(taken, headLength);
    this.end = headLength + length - payloadTaken;
    this.grow(this.end);
    copyBytes(payload, offset + payloadTaken, this.bytes, headLength, length - payloadTaken);
    this.blocked = true;
  }

  private taken(result: number): number {
    if (result < 0 && result !== WOULD_BLOCK) this.error = result;
    return Math.max(result, 0);
  }

  private grow(size: number): void {
    if (size <= this.bytes.length) return;
    const bytes = new Uint8Array(Math.max(frameBytes(size) - HEAD_BYTES, this.bytes.length * 2));
    bytes.set(this.bytes);
    this.adopt(bytes);
  }

  private adopt(bytes: Uint8Array): void {
    this.bytes = bytes;
    this.words = new Int32Array(bytes.buffer);
  }
}
