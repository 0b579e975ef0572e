// A rank's checkpoints and the overflow of its payload log, on disk. docs/recovery.md gives the format.
import {
  appendFileSync,
  closeSync,
  fstatSync,
  fsyncSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { crc32c } from '../../base/crc.js';
import { HawserError, messageOf } from '../../base/errors.js';
import { syncFolder } from '../../base/folders.js';
import type { RecoveryLink } from '../../bootstrap/bootstrap.js';
import type { CheckpointStore, SpillStore } from '../surroundings.js';

const MAGIC = 'HAWSERCP';
export const CHECKPOINT_VERSION = 1;
/** The magic, the version and the rank. */
const FILE_HEADER_BYTES = 16;
/** A 64-bit length, and a CRC-32C of everything in the file up to the record's end. */
const RECORD_HEADER_BYTES = 12;
const OWNER_ONLY = 0o600;
/** One read or write takes less than 2 GiB. */
const IO_BYTES = 2 ** 30;

type Place = Pick<RecoveryLink, 'checkpointDirectory' | 'scratchDirectory' | 'checkpoint' | 'commit'>;

/** Each checkpoint is a new file, which counts only once the launcher has its name. */
export class CheckpointFiles implements CheckpointStore {
  private written: number = 0;

  constructor(
    private readonly link: Place,
    private readonly rank: number,
    private readonly incarnation: number,
  ) {}

  load(): Iterable<Uint8Array> | undefined {
    const { checkpoint, checkpointDirectory } = this.link;
    for (const name of this.incarnation > 0 ? readdirSync(checkpointDirectory) : []) {
      if (name.startsWith(`rank-${this.rank}.`) && name !== checkpoint) this.remove(name);
    }
    return checkpoint === undefined ? undefined : this.read(join(checkpointDirectory, checkpoint));
  }

  save(records: Iterable<Uint8Array>): void {
    const { checkpoint: previous, checkpointDirectory } = this.link;
    const name = `rank-${this.rank}.${this.incarnation}.${++this.written}.checkpoint`;
    try {
      this.write(join(checkpointDirectory, name), records);
    } catch (cause) {
      this.remove(name);
      const message = `rank ${this.rank} cannot write a checkpoint in ${checkpointDirectory} (--checkpoint-dir)`;
      throw new HawserError('HAWSER_STORAGE', `${message}: ${messageOf(cause)}`, { cause });
    }
    try {
      this.link.commit(name);
    } catch (refusal) {
      this.remove(name);
      throw refusal;
    }
    if (previous !== undefined) this.remove(previous);
  }

  private write(path: string, records: Iterable<Uint8Array>): void {
    const fd = openSync(path, 'wx', OWNER_ONLY);
    try {
      const header = Buffer.alloc(FILE_HEADER_BYTES, MAGIC);
      header.writeUInt32LE(CHECKPOINT_VERSION, 8);
      header.writeUInt32LE(this.rank, 12);
      appendFileSync(fd, header);
      let sum = crc32c(0, header, 0, header.length);
      const prefix = Buffer.alloc(RECORD_HEADER_BYTES);
      for (const record of records) {
        prefix.writeBigUInt64LE(BigInt(record.length));
        sum = crc32c(crc32c(sum, prefix, 0, 8), record, 0, record.length);
        prefix.writeInt32LE(sum, 8);
        appendFileSync(fd, prefix);
        for (let at = 0; at < record.length; at += IO_BYTES)
          appendFileSync(fd, record.subarray(at, at + IO_BYTES));
      }
      // A file in the scratch folder has to outlive only the process. One in a shared folder must outlive the host.
      if (this.link.checkpointDirectory === this.link.scratchDirectory) return;
      fsyncSync(fd);
      syncFolder(this.link.checkpointDirectory);
    } finally {
      closeSync(fd);
    }
  }

  /** The caller knows how many records there are, so the end of the file is always an error. */
  private *read(path: string): Generator<Uint8Array> {
    const refuse = (problem: string): never => {
      throw new HawserError(
        'HAWSER_UNRECOVERABLE',
        `rank ${this.rank} cannot be recovered: its checkpoint ${path} ${problem}`,
      );
    };
    let fd: number;
    try {
      fd = openSync(path, 'r');
    } catch (cause) {
      return refuse(
        (cause as NodeJS.ErrnoException).code === 'ENOENT'
          ? 'is not on this host, and its peers have freed what it covers. Give a --checkpoint-dir that all hosts share'
          : `cannot be read: ${messageOf(cause)}`,
      );
    }
    try {
      const { size } = fstatSync(fd);
      let position = 0;
      const take = (length: number): Buffer => {
        if (length > size - position) refuse('is cut short or damaged');
        const bytes = Buffer.allocUnsafeSlow(length);
        readAll(fd, bytes, position);
        position += length;
        return bytes;
      };
      const header = take(FILE_HEADER_BYTES);
      if (header.toString('latin1', 0, 8) !== MAGIC || header.readUInt32LE(12) !== this.rank)
        refuse('is damaged');
      const version = header.readUInt32LE(8);
      if (version !== CHECKPOINT_VERSION)
        refuse(`has version ${version}, and this Hawser reads ${CHECKPOINT_VERSION}`);
      for (let sum = crc32c(0, header, 0, header.length); ;) {
        const prefix = take(RECORD_HEADER_BYTES);
        const record = take(Number(prefix.readBigUInt64LE()));
        sum = crc32c(crc32c(sum, prefix, 0, 8), record, 0, record.length);
        if (sum !== prefix.readInt32LE(8)) refuse('is damaged');
        yield record;
      }
    } finally {
      closeSync(fd);
    }
  }

  private remove(name: string): void {
    rmSync(join(this.link.checkpointDirectory, name), { force: true });
  }
}

/** The file has no name, so it goes with the process. */
export class SpillFile implements SpillStore {
  private fd: number | undefined = undefined;

  constructor(
    private readonly directory: string,
    private readonly rank: number,
    private readonly fail: (error: Error) => never,
  ) {}

  write(offset: number, bytes: Uint8Array): void {
    try {
      this.fd ??= this.create();
      for (let done = 0; done < bytes.length;)
        done += writeSync(this.fd, bytes, done, bytes.length - done, offset + done);
    } catch (cause) {
      this.failWith(cause);
    }
  }

  read(offset: number, into: Uint8Array): void {
    try {
      readAll(this.fd!, into, offset);
    } catch (cause) {
      this.failWith(cause);
    }
  }

  private create(): number {
    const path = join(this.directory, `spill-${this.rank}`);
    const fd = openSync(path, 'w+', OWNER_ONLY);
    rmSync(path);
    return fd;
  }

  private failWith(cause: unknown): never {
    const message =
      `rank ${this.rank} cannot keep its message log in ${this.directory}: ${messageOf(cause)}. ` +
      'Call checkpoint() more often, raise --log-memory, or set TMPDIR to a larger disk';
    return this.fail(new HawserError('HAWSER_STORAGE', message, { cause }));
  }
}

function readAll(fd: number, into: Uint8Array, position: number): void {
  for (let done = 0; done < into.length;) {
    const count = readSync(fd, into, done, Math.min(IO_BYTES, into.length - done), position + done);
    if (count === 0) throw new Error('the file ends early');
    done += count;
  }
}
