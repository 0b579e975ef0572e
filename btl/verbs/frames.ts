// One RDMA send carries one frame: a length word, a header, and a payload padded to 8 bytes.
import { copyBytes } from '../../lib/base/bytes.js';
import { HEADER_BYTES, type Rail, type RailSink } from '../btl.js';

const PAYLOAD_AT = 4 + HEADER_BYTES;

export function frameBytes(payloadBytes: number): number {
  return (PAYLOAD_AT + payloadBytes + 7) & ~7;
}

/** The registered buffers that frames are sent from and received into. */
export class FramePool {
  readonly words: Int32Array;

  constructor(readonly bytes: Uint8Array) {
    this.words = new Int32Array(bytes.buffer);
  }

  /** Writes all but the header, and gives the index of that. */
  write(start: number, payload: Uint8Array, offset: number, length: number): number {
    const { words, bytes } = this;
    const at = start >> 2;
    // The padding would otherwise carry bytes that were meant for another peer.
    const end = (start + frameBytes(length)) >> 2;
    words[end - 1] = words[end - 2] = 0;
    words[at] = length;
    copyBytes(payload, offset, bytes, start + PAYLOAD_AT, length);
    return at + 1;
  }

  /** Hands the frame at `start` to the sink, unless it overruns what was received. */
  deliver(start: number, received: number, sink: RailSink, rail: Rail): void {
    const length = this.words[start >> 2];
    if (length >= 0 && length <= received - PAYLOAD_AT)
      sink.receive(rail, this.words, (start >> 2) + 1, this.bytes, start + PAYLOAD_AT, length);
  }
}
