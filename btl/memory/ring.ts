// A queue of frames with one writer and one reader, who may be in different processes.
//
// A record starts on a cache line: a marker word, the frame's header, then its payload. The marker holds the
// payload's length and which lap of the ring it was written on, so the reader polls the very line that it needs next.
// A record that starts near the end runs on into an overhang, so none is ever split.
//
// Whatever hands memory to the other side is an Atomics call. That orders the plain accesses around it on arm64 too.
import { HEADER_BYTES, type Rail, type RailSink } from '../btl.js';

const LINE_BYTES = 64;
const PAYLOAD_AT = 4 + HEADER_BYTES;

const LENGTH_MASK = 0x00ffffff;
const EVEN_LAP = 0x35000000;
const ODD_LAP = 0x4a000000;

// Control words follow the overhang. The writer reads the first at every send, so it has its lines to itself.
const READER_ASLEEP = 0;
const READER_POSITION = 32;
const WRITER_ASLEEP = 33;
const CONTROL_BYTES = 256;

/** A batch is handed over once it is this long, so that the reader works while the writer does. */
const BATCH_BYTES = 1024;
/** Up to these lengths a loop beats `set` of a whole array, and making a view to `set` from. */
const LOOP_BEATS_SET = 24;
const LOOP_BEATS_VIEW = 96;
/** Keeps one busy peer from starving the others. */
const FRAMES_PER_POLL = 64;

/** What `RingReader.deliver` returns on meeting a record that no writer could have made. */
export const DAMAGED = -1;

export interface RingShape {
  /** A power of two, and at least four times `maxPayload`. */
  readonly ringBytes: number;
  readonly maxPayload: number;
}

function recordBytes(payloadBytes: number): number {
  return (PAYLOAD_AT + payloadBytes + LINE_BYTES - 1) & -LINE_BYTES;
}

/** The memory that a ring takes, from the start of its buffer. */
export function ringFootprint(shape: RingShape): number {
  return shape.ringBytes + recordBytes(shape.maxPayload) + CONTROL_BYTES;
}

/** On x86-64 every load has this order already, and an Atomics call would add 8 ns. */
const acquire: (words: Int32Array, at: number) => number =
  process.arch === 'x64' ? (words, at) => words[at] : Atomics.load;

/** Written out, which takes less than half the time of a loop. */
function copyHeader(header: Int32Array, words: Int32Array, at: number): void {
  words[at] = header[0];
  words[at + 1] = header[1];
  words[at + 2] = header[2];
  words[at + 3] = header[3];
  words[at + 4] = header[4];
  words[at + 5] = header[5];
  words[at + 6] = header[6];
  words[at + 7] = header[7];
  words[at + 8] = header[8];
  words[at + 9] = header[9];
  words[at + 10] = header[10];
}

/** Packs bytes into little-endian words. */
function copyWords(payload: Uint8Array, offset: number, length: number, words: Int32Array, at: number): void {
  const end = offset + length;
  let i = offset;
  for (; i + 4 <= end; i += 4) {
    words[at++] = payload[i] | (payload[i + 1] << 8) | (payload[i + 2] << 16) | (payload[i + 3] << 24);
  }
  if (i === end) return;
  words[at] = payload[i] | (i + 1 < end ? payload[i + 1] << 8 : 0) | (i + 2 < end ? payload[i + 2] << 16 : 0);
}

class RingEnd {
  protected readonly words: Int32Array;
  protected readonly bytes: Uint8Array;
  protected readonly ringBytes: number;
  protected readonly control: number;
  /** In bytes, counted over two laps so that a full ring differs from an empty one. */
  protected position: number = 0;

  /** @param wakeOtherEnd Called only when the other end has said that it sleeps. */
  constructor(
    buffer: ArrayBuffer,
    shape: RingShape,
    private readonly wakeOtherEnd: () => void,
  ) {
    this.words = new Int32Array(buffer);
    this.bytes = new Uint8Array(buffer);
    this.ringBytes = shape.ringBytes;
    this.control = (ringFootprint(shape) - CONTROL_BYTES) >> 2;
  }

  protected wakeIfAsleep(flag: number): void {
    const at = this.control + flag;
    if (acquire(this.words, at) !== 0 && Atomics.exchange(this.words, at, 0) !== 0) this.wakeOtherEnd();
  }
}

function lapOf(position: number, ringBytes: number): number {
  return position < ringBytes ? EVEN_LAP : ODD_LAP;
}

/** The bytes of the ring proper that a record at `start` uses. */
function spanOf(start: number, payloadBytes: number, ringBytes: number): number {
  return Math.min(recordBytes(payloadBytes), ringBytes - start);
}

export class RingWriter extends RingEnd {
  /** Free bytes, as of the last look at the reader's position. */
  private room: number = this.ringBytes;
  /** The room that the last refused frame needed, else 0. */
  private wanted: number = 0;
  // The first marker of a batch is held back, which hides the whole batch.
  private heldAt: number = 0;
  private heldMarker: number = 0;
  private heldBytes: number = 0;

  /** False when the ring is full. With `more`, the reader may not see the frame until `flush`. */
  write(header: Int32Array, payload: Uint8Array, offset: number, length: number, more: boolean): boolean {
    const { words, ringBytes, position } = this;
    const start = position & (ringBytes - 1);
    const span = spanOf(start, length, ringBytes);
    if (span > this.room && !this.findRoom(span)) return false;
    this.room -= span;

    // Old bytes where the next marker will go must not pass for one. Looking first leaves that line in the reader's cache.
    const next = (position + span) & (2 * ringBytes - 1);
    const nextAt = (next & (ringBytes - 1)) >> 2;
    if ((words[nextAt] & ~LENGTH_MASK) === lapOf(next, ringBytes)) words[nextAt] = 0;
    this.position = next;

    const at = start >> 2;
    if (length <= LOOP_BEATS_SET) copyWords(payload, offset, length, words, at + PAYLOAD_AT / 4);
    else this.copyLong(payload, offset, length, start + PAYLOAD_AT);
    copyHeader(header, words, at + 1);
    const marker = lapOf(position, ringBytes) | length;
    if (this.heldBytes === 0) {
      this.heldAt = at;
      this.heldMarker = marker;
    } else {
      words[at] = marker;
    }
    this.heldBytes += span;
    if (!more || this.heldBytes >= BATCH_BYTES) this.flush();
    return true;
  }

  flush(): void {
    if (this.heldBytes === 0) return;
    this.heldBytes = 0;
    Atomics.store(this.words, this.heldAt, this.heldMarker);
    this.wakeIfAsleep(READER_ASLEEP);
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
    Atomics.store(this.words, this.control + WRITER_ASLEEP, 1);
    return this.measureRoom() < this.wanted;
  }

  disarm(): void {
    if (this.wanted !== 0) this.words[this.control + WRITER_ASLEEP] = 0;
  }

  private copyLong(payload: Uint8Array, offset: number, length: number, to: number): void {
    if (length === payload.length) this.bytes.set(payload, to);
    else if (length <= LOOP_BEATS_VIEW) copyWords(payload, offset, length, this.words, to >> 2);
    else this.bytes.set(payload.subarray(offset, offset + length), to);
  }

  private findRoom(span: number): boolean {
    if (this.measureRoom() >= span) return true;
    this.wanted = span;
    this.flush();
    return false;
  }

  private measureRoom(): number {
    const read = Atomics.load(this.words, this.control + READER_POSITION);
    return (this.room = this.ringBytes - ((this.position - read) & (2 * this.ringBytes - 1)));
  }
}

export class RingReader extends RingEnd {
  private readonly maxPayload: number;
  /** Bytes read that the writer does not know of yet. */
  private unreported: number = 0;
  private framesPerPoll: number = FRAMES_PER_POLL;

  constructor(buffer: ArrayBuffer, shape: RingShape, wakeWriter: () => void) {
    super(buffer, shape, wakeWriter);
    this.maxPayload = shape.maxPayload;
  }

  /** A cheap hint, with no ordering, that `deliver` has work. */
  get ready(): boolean {
    const { position, ringBytes } = this;
    return (this.words[(position & (ringBytes - 1)) >> 2] & ~LENGTH_MASK) === lapOf(position, ringBytes);
  }

  /** Hands frames to the sink and counts them, or returns DAMAGED. */
  deliver(sink: RailSink, rail: Rail): number {
    const { words, ringBytes } = this;
    let count = 0;
    while (count < this.framesPerPoll && this.ready) {
      const { position } = this;
      const start = position & (ringBytes - 1);
      const length = acquire(words, start >> 2) & LENGTH_MASK;
      if (length > this.maxPayload) return DAMAGED;
      const span = spanOf(start, length, ringBytes);
      this.position = (position + span) & (2 * ringBytes - 1);
      this.unreported += span;
      count++;
      sink.receive(rail, words, (start >> 2) + 1, this.bytes, start + PAYLOAD_AT, length);
      // An emptied ring thus shows at least three quarters free, which any frame fits.
      if (this.unreported >= ringBytes >> 2) this.report();
    }
    return count;
  }

  /** Asks to be woken by the next frame. False if one is waiting. */
  arm(): boolean {
    const { words, position, ringBytes } = this;
    Atomics.store(words, this.control + READER_ASLEEP, 1);
    const marker = Atomics.load(words, (position & (ringBytes - 1)) >> 2);
    return (marker & ~LENGTH_MASK) !== lapOf(position, ringBytes);
  }

  disarm(): void {
    this.words[this.control + READER_ASLEEP] = 0;
  }

  /** Delivers no more, even from a `deliver` that is under way. */
  stop(): void {
    this.framesPerPoll = 0;
  }

  private report(): void {
    this.unreported = 0;
    Atomics.store(this.words, this.control + READER_POSITION, this.position);
    this.wakeIfAsleep(WRITER_ASLEEP);
  }
}
