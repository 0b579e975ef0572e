import { copyBytes, NO_BYTES } from '../../lib/base/bytes.js';
import { sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import { Commit, type Span } from '../btl.js';
import {
  checkOf,
  frameBytes,
  HEAD_WORDS,
  headCrcOf,
  LONG_PAYLOAD,
  PREFIX_BYTES,
  PREFIX_WORDS,
} from './framing.js';
import { Offer } from './offer.js';

const SMALLEST_BUFFER = 1024;
/** A batch is written once it is this long. */
const BATCH_BYTES = 128 * 1024;
/** A payload this long goes to the kernel from the caller's memory. */
const DIRECT_BYTES = 8 * 1024;
/** In a batch, a copy that saves a system call pays up to here. */
const BATCHED_DIRECT_BYTES = 48 * 1024;
/** By then, writing each frame alone has cost about as much as the flusher may delay the last. */
const STREAM_FRAMES = 32;
/** Keeps the buffer's indexes within 31 bits. */
const LONGEST_BACKLOG = 2 ** 28;

/**
 * One connection's outgoing bytes: a batch that is being gathered, or a backlog that the kernel had no room for.
 * Between calls, whatever it holds is on offer to the flusher.
 */
export class FrameWriter {
  /** The kernel refused bytes at the last try. */
  blocked: boolean = false;
  /** The errno that blocked it for good, or 0. */
  error: number = 0;
  private bytes: Uint8Array = new Uint8Array(SMALLEST_BUFFER);
  words: Int32Array = new Int32Array(this.bytes.buffer);
  private readonly offer: Offer;
  private payload: Uint8Array = NO_BYTES;
  private offset: number = 0;
  private start: number = 0;
  /** Always on a word. */
  private end: number = 0;
  /** The backlog ends in a lent payload. More of those are better left where they are than copied here. */
  private lentLast: boolean = false;
  /** The frames so far of a burst, which begins with Commit.Soon. */
  private burst: number = 0;
  /** After a short burst, the first frames of the next are not kept waiting for others. */
  private lastBurst: number = 0;

  constructor(
    private readonly fd: number,
    private readonly backlogBytes: number,
  ) {
    this.offer = new Offer(fd);
  }

  /** As `Outlet.reserve`. */
  reserve(payload: Uint8Array, offset: number, length: number): number {
    if (this.blocked && payload !== this.bytes && !this.mayQueue(length)) return -1;
    const size = frameBytes(length) - (length < BATCHED_DIRECT_BYTES || this.blocked ? 0 : length);
    if (this.end + size > this.bytes.length) this.makeRoom(size);
    this.payload = payload;
    this.offset = offset;
    const at = this.end >> 2;
    this.words[at] = length;
    this.words[at + 1] = checkOf(length);
    return at + PREFIX_WORDS;
  }

  /** As `Outlet.nextPayload`. */
  nextPayload(length: number): Span | undefined {
    if (this.blocked && !this.mayQueue(length)) return undefined;
    const size = frameBytes(length);
    if (this.end + size > this.bytes.length) this.makeRoom(size);
    return { bytes: this.bytes, offset: this.end + size - length, length };
  }

  /** As `Outlet.commit`. A burst asks for a flush even if nothing is held, since that shows where it ends. */
  commit(how: Commit): boolean {
    const { payload, offset, words } = this;
    const at = this.end >> 2;
    const length = words[at];
    const frameEnd = this.end + frameBytes(length);
    const soon = how === Commit.Soon || how === Commit.Streamed;
    const held =
      soon && Math.max(this.burst + 1, this.lastBurst) >= (how === Commit.Soon ? 2 : STREAM_FRAMES);
    if (soon || this.burst > 0) this.burst++;
    this.payload = NO_BYTES;
    this.lentLast = how === Commit.Lent;
    if (length >= LONG_PAYLOAD) words[at + HEAD_WORDS] = headCrcOf(words, at);
    if (payload !== this.bytes) {
      if (length >= (held ? BATCHED_DIRECT_BYTES : DIRECT_BYTES) && !this.blocked) {
        this.writeDirect(frameEnd - length, payload, offset, length);
        return soon;
      }
      copyBytes(payload, offset, this.bytes, frameEnd - length, length);
    }
    this.end = frameEnd;
    if (!held || (frameEnd - this.start >= BATCH_BYTES && !this.blocked) || !this.leave()) this.flush();
    return soon;
  }

  /** Sends PING or GOODBYE. */
  signal(kind: number): void {
    if (this.end + PREFIX_BYTES > this.bytes.length) this.makeRoom(PREFIX_BYTES);
    this.words.set([kind, checkOf(kind)], this.end >> 2);
    this.end += PREFIX_BYTES;
    this.flush();
  }

  endBurst(): void {
    if (this.burst > 0) this.lastBurst = this.burst;
    this.burst = 0;
    if (!this.blocked) this.flush();
  }

  flush(): void {
    if (this.end === 0) return;
    this.reclaim();
    if (this.start < this.end && this.error === 0)
      this.start += this.taken(sockets.write(this.fd, this.bytes, this.start, this.end - this.start));
    this.blocked = this.start < this.end;
    if (this.blocked) this.leave();
    else this.start = this.end = 0;
  }

  /** Gives back the memory of a connection that has gone quiet. */
  shrink(): void {
    if (this.end === 0 && this.bytes.length > SMALLEST_BUFFER) this.adopt(new Uint8Array(SMALLEST_BUFFER));
  }

  /** Call before the socket is closed. */
  close(): void {
    this.offer.close();
  }

  private mayQueue(length: number): boolean {
    if (this.lentLast || this.end - this.start >= Math.min(this.backlogBytes, LONGEST_BACKLOG)) return false;
    // The kernel may have room by now, which would save a long copy.
    if (length >= DIRECT_BYTES) this.flush();
    return this.error === 0;
  }

  /** Leaves all that it holds to the flusher. False if that cannot take it. */
  private leave(): boolean {
    const { offer } = this;
    if (offer.standing && offer.extend(this.end)) return true;
    this.reclaim();
    return this.error === 0 && offer.make(this.bytes, this.start, this.end);
  }

  private reclaim(): void {
    if (!this.offer.standing) return;
    const result = this.offer.reclaim();
    if (result < 0) this.error = result;
    else this.start = result;
  }

  private writeDirect(headEnd: number, payload: Uint8Array, offset: number, length: number): void {
    this.reclaim();
    const { fd, bytes, start } = this;
    const headLength = headEnd - start;
    const taken = this.taken(
      this.error || sockets.writePair(fd, bytes, start, headLength, payload, offset, length),
    );
    this.start = this.end = 0;
    if (taken === headLength + length) return;
    // The caller gets its memory back on return, so the rest is kept here.
    const rest = Math.min(length, headLength + length - taken);
    this.start = taken < headLength ? start + taken : -rest & 3;
    this.end = taken < headLength ? headEnd : this.start;
    if (this.end + rest > bytes.length) this.makeRoom(rest);
    copyBytes(payload, offset + length - rest, this.bytes, this.end, rest);
    this.end += rest;
    this.blocked = true;
    this.leave();
  }

  private taken(result: number): number {
    if (result < 0 && result !== WOULD_BLOCK) this.error = result;
    return Math.max(result, 0);
  }

  /** Moves what it holds to the front, by whole words. It grows unless that frees as much as it moves. */
  private makeRoom(size: number): void {
    this.reclaim();
    const { bytes } = this;
    const from = this.start & ~3;
    const kept = this.end - from;
    if (kept + size <= bytes.length && kept <= from) {
      bytes.copyWithin(0, from, this.end);
    } else {
      this.adopt(new Uint8Array((2 * kept + Math.max(size, SMALLEST_BUFFER) * 2 + 3) & ~3));
      this.bytes.set(bytes.subarray(from, this.end));
    }
    this.start -= from;
    this.end = kept;
  }

  private adopt(bytes: Uint8Array): void {
    this.bytes = bytes;
    this.words = new Int32Array(bytes.buffer);
  }
}
