// One RDMA send carries one frame: a length word, a header, and a payload padded to 8 bytes.
import { copyBytes } from '../../lib/base/bytes.js';
import { HEADER_BYTES, type Rail, type RailSink, type Span } from '../btl.js';
import type { MemoryHandle } from './native.js';

const PAYLOAD_AT = 4 + HEADER_BYTES;

export function frameBytes(payloadBytes: number): number {
  return (PAYLOAD_AT + payloadBytes + 7) & ~7;
}

/** The registered buffers that frames are sent from and received into. */
export class FramePool {
  readonly words: Int32Array;

  constructor(
    readonly bytes: Uint8Array,
    readonly memory: MemoryHandle,
  ) {
    this.words = new Int32Array(bytes.buffer);
  }

  /** Writes all but the header, and gives the index of that. */
  write(start: number, payload: Uint8Array, offset: number, length: number): number {
    const at = start >> 2;
    if (payload !== this.bytes || offset !== start + PAYLOAD_AT) {
      this.clearPadding(start, length);
      copyBytes(payload, offset, this.bytes, start + PAYLOAD_AT, length);
    }
    this.words[at] = length;
    return at + 1;
  }

  /** Where a payload may be built ahead of `write`. */
  payloadAt(start: number, length: number): Span {
    this.clearPadding(start, length);
    return { bytes: this.bytes, offset: start + PAYLOAD_AT, length };
  }

  /** Hands the frame at `start` to the sink, unless it overruns what was received. Gives the sink's answer. */
  deliver(start: number, received: number, sink: RailSink, rail: Rail): boolean {
    const length = this.words[start >> 2];
    if (length < 0 || length > received - PAYLOAD_AT) return true;
    return sink.receive(rail, this.words, (start >> 2) + 1, this.bytes, start + PAYLOAD_AT, length);
  }

  /** It would otherwise carry bytes that were meant for another peer. */
  private clearPadding(start: number, length: number): void {
    const end = (start + frameBytes(length)) >> 2;
    this.words[end - 1] = this.words[end - 2] = 0;
  }
}
