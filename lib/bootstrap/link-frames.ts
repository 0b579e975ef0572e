// A frame is two 32-bit lengths, a JSON message, raw data and a newline.
// The newline makes srun, which forwards whole lines, pass each frame on at once.
const HEADER_BYTES = 8;
const NEWLINE = 10;
export const NO_DATA: Buffer = Buffer.alloc(0);

export function encodeFrame(message: object, data: Uint8Array = NO_DATA): Buffer {
  const json = JSON.stringify(message);
  const jsonBytes = Buffer.byteLength(json);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + jsonBytes + data.length + 1);
  frame.writeUInt32LE(jsonBytes, 0);
  frame.writeUInt32LE(data.length, 4);
  frame.write(json, HEADER_BYTES);
  frame.set(data, HEADER_BYTES + jsonBytes);
  frame[frame.length - 1] = NEWLINE;
  return frame;
}

export interface Frame<Message> {
  readonly message: Message;
  readonly data: Buffer;
}

/** Cuts a byte stream into frames. */
export class FrameDecoder<Message> {
  private chunks: Buffer[] = [];
  private held: number = 0;
  private needed: number = HEADER_BYTES;

  constructor(public maxFrameBytes: number = 2 ** 31) {}

  /** Keeps `chunk`, so the caller must not reuse it. */
  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
  }

  /** The next whole frame, if there is one. Throws if the bytes are not frames. */
  next(): Frame<Message> | undefined {
    if (this.held < this.needed) return undefined;
    const bytes = this.chunks.length === 1 ? this.chunks[0] : Buffer.concat(this.chunks);
    this.chunks = [bytes];
    const jsonEnd = HEADER_BYTES + bytes.readUInt32LE(0);
    const length = jsonEnd + bytes.readUInt32LE(4) + 1;
    if (length > this.maxFrameBytes) throw new Error(`a frame of ${length} bytes is too long`);
    this.needed = length;
    if (bytes.length < length) return undefined;

    const message = JSON.parse(bytes.toString('utf8', HEADER_BYTES, jsonEnd));
    if (typeof message?.type !== 'string' || bytes[length - 1] !== NEWLINE)
      throw new Error('a frame is damaged');
    this.held -= length;
    this.chunks = this.held > 0 ? [bytes.subarray(length)] : [];
    this.needed = HEADER_BYTES;
    return { message, data: bytes.subarray(jsonEnd, length - 1) };
  }
}

/** Each batch of events is stored behind its length, so that one cut short by a kill can be told. */
export function encodeBatch(batch: Uint8Array): Buffer {
  const record = Buffer.allocUnsafe(4 + batch.length);
  record.writeUInt32LE(batch.length, 0);
  record.set(batch, 4);
  return record;
}

/** The whole batches in a log, and the bytes that they take up. */
export function decodeBatches(log: Buffer): { batches: Buffer[]; bytes: number } {
  const batches: Buffer[] = [];
  let bytes = 0;
  while (bytes + 4 <= log.length) {
    const end = bytes + 4 + log.readUInt32LE(bytes);
    if (end > log.length) break;
    batches.push(log.subarray(bytes + 4, end));
    bytes = end;
  }
  return { batches, bytes };
}
