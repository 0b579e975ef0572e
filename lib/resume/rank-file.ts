// One rank's state in a generation. docs/resuming.md gives the format.
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from 'node:fs';
import { types } from 'node:util';
import { copyBytes } from '../base/bytes.js';
import { crc32c } from '../base/crc.js';
import { Op, runJob } from '../io/files.js';
import { type ByteSource, loadBuffers } from '../values/memory.js';
import type { LoadedState, SavedState } from '../values/state.js';
import { Damage, refuseUnread } from './failure.js';
import { type FileSums, FORMAT_VERSION } from './manifest.js';

const MAGIC = 'HAWSERGN';
const enum Header {
  Version = 8,
  Rank = 12,
  BodyBytes = 16,
  TableBytes = 24,
  End = 32,
}
/** It stays in the cache between its checksum and its system call. */
const CHUNK_BYTES = 2 ** 18;
/** A shorter array goes through the stage with its neighbours, which saves system calls. */
const MIN_DIRECT_BYTES = 2 ** 16;
/** The disk is set to work after each run of this length, so that it does not wait for the last. */
const WRITEBACK_BYTES = 2 ** 23;

let sharedStage: Uint8Array | undefined;

/** One file is read or written at a time. */
function stageOf(): Uint8Array {
  return (sharedStage ??= new Uint8Array(CHUNK_BYTES));
}

class Output {
  bytes: number = 0;
  private sum: number = 0;
  private readonly stage: Uint8Array = stageOf();
  private staged: number = 0;
  private started: number = 0;

  constructor(private readonly fd: number) {}

  /** Of all so far. */
  get crc(): number {
    return crc32c(this.sum, this.stage, 0, this.staged) >>> 0;
  }

  write(bytes: Uint8Array): void {
    // Another thread could change shared memory between its checksum and its write.
    const direct = bytes.length >= MIN_DIRECT_BYTES && !types.isSharedArrayBuffer(bytes.buffer);
    if (direct) this.flush();
    for (let at = 0, length; at < bytes.length; at += length) {
      length = Math.min(bytes.length - at, CHUNK_BYTES - this.staged);
      if (direct) this.store(bytes.subarray(at, at + length));
      else {
        copyBytes(bytes, at, this.stage, this.staged, length);
        if ((this.staged += length) === CHUNK_BYTES) this.flush();
      }
    }
  }

  flush(): void {
    if (this.staged > 0) this.store(this.stage.subarray(0, this.staged));
    this.staged = 0;
  }

  private store(chunk: Uint8Array): void {
    writeFileSync(this.fd, chunk);
    this.sum = crc32c(this.sum, chunk, 0, chunk.length);
    this.bytes += chunk.length;
    if (this.bytes - this.started < WRITEBACK_BYTES) return;
    this.started = this.bytes;
    runJob({ op: Op.WriteBack, fd: this.fd });
  }
}

/** The caller syncs the file. */
export function writeRankFile(fd: number, rank: number, { body, table, pieces }: SavedState): FileSums {
  const header = Buffer.alloc(Header.End, MAGIC);
  header.writeUInt32LE(FORMAT_VERSION, Header.Version);
  header.writeUInt32LE(rank, Header.Rank);
  header.writeBigUInt64LE(BigInt(body.length), Header.BodyBytes);
  header.writeBigUInt64LE(BigInt(table.length), Header.TableBytes);
  const output = new Output(fd);
  for (const bytes of [header, body, table]) output.write(bytes);
  const headCrc32c = output.crc;
  for (const piece of pieces) output.write(piece);
  output.flush();
  return { bytes: output.bytes, headCrc32c, crc32c: output.crc };
}

class Input implements ByteSource {
  private sum: number = 0;
  private readonly stage: Uint8Array = stageOf();
  /** What is yet to be taken from the stage. */
  private at: number = 0;
  private end: number = 0;

  constructor(
    private readonly fd: number,
    private readonly path: string,
  ) {}

  /** Of all that has been read, which may be more than has been taken. */
  get crc(): number {
    return this.sum >>> 0;
  }

  fill(into: Uint8Array): void {
    for (let done = 0; done < into.length;) {
      const wanted = into.length - done;
      if (this.at < this.end) {
        const length = Math.min(wanted, this.end - this.at);
        copyBytes(this.stage, this.at, into, done, length);
        this.at += length;
        done += length;
      } else if (wanted >= MIN_DIRECT_BYTES) done += this.read(into.subarray(done, done + CHUNK_BYTES));
      else [this.at, this.end] = [0, this.read(this.stage)];
    }
  }

  private read(into: Uint8Array): number {
    const count = readSync(this.fd, into);
    if (count === 0) throw new Damage(`${this.path} is cut short`);
    this.sum = crc32c(this.sum, into, 0, count);
    return count;
  }
}

function readState(fd: number, path: string, rank: number, sums: FileSums): LoadedState {
  const check = (sound: boolean): void => {
    if (!sound) throw new Damage(`${path} is damaged`);
  };
  const { size } = fstatSync(fd);
  if (size !== sums.bytes) throw new Damage(`${path} has ${size} bytes, not ${sums.bytes}`);
  const input = new Input(fd, path);
  let headSum = 0;
  const take = (length: number): Buffer => {
    check(length <= size);
    const bytes = Buffer.allocUnsafeSlow(length);
    input.fill(bytes);
    headSum = crc32c(headSum, bytes, 0, length);
    return bytes;
  };
  const header = take(Header.End);
  const body = take(Number(header.readBigUInt64LE(Header.BodyBytes)));
  const table = take(Number(header.readBigUInt64LE(Header.TableBytes)));
  check(headSum >>> 0 === sums.headCrc32c && header.readUInt32LE(Header.Rank) === rank);
  const buffers = loadBuffers(table, input);
  check(input.crc === sums.crc32c);
  return { body, buffers };
}

/** Reads each array straight into its place. Throws Damage unless the file is what the manifest says. */
export function readRankFile(path: string, rank: number, sums: FileSums): LoadedState {
  let fd;
  try {
    fd = openSync(path, 'r');
    return readState(fd, path, rank, sums);
  } catch (error) {
    return refuseUnread(path, error);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
