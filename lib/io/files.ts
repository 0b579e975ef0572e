// System calls on files, as steps of a procedure, so that the same code serves the blocking and the promise forms.
import { constants as fs } from 'node:fs';
import { nativeModule } from '../base/addon.js';
import { NO_BYTES } from '../base/bytes.js';
import type { Procedure } from '../coll/runner.js';
import type { Layout } from '../data/layout.js';
import { storageError } from './errors.js';

/** As csrc/disk/disk.h has them. */
export const enum Op {
  Open,
  Close,
  Read,
  Write,
  Sync,
  WriteBack,
  Stat,
  Chmod,
  Allocate,
  Lock,
  CheckWritable,
  Readlink,
  List,
  Mkdir,
  Rmdir,
  Unlink,
  Rename,
  Link,
}

export interface Job {
  readonly op: Op;
  readonly fd?: number;
  readonly number?: number;
  readonly path?: string;
  readonly newPath?: string;
  /** It must stay in place until the job is done. */
  readonly bytes?: Uint8Array;
  readonly layout?: Layout;
}

type Call = (...args: ReturnType<typeof argumentsOf>) => number;

const native = nativeModule<{ run: Call; start: Call; finish(doorbell: number): number }>('disk');

function argumentsOf({
  op,
  fd = -1,
  number = 0,
  path = '',
  newPath = '',
  bytes = NO_BYTES,
  layout,
}: Job): unknown[] {
  return [op, fd, number, path, newPath, bytes, 0, bytes.length, layout];
}

/** Blocks the thread. A failure is a negative errno. */
export function runJob(job: Job): number {
  return native.run(...argumentsOf(job));
}

/** Gives a descriptor that is readable once `finishJob` need not wait. The caller holds the job until then. */
export function startJob(job: Job): number {
  return native.start(...argumentsOf(job));
}

export const finishJob: (doorbell: number) => number = native.finish;

export interface Status {
  readonly regular: boolean;
  readonly permissions: number;
  readonly size: number;
  readonly inode: string;
  /** Differs once the file has been replaced or written to. */
  readonly version: string;
}

const TEXT_BYTES = 2 ** 14;

/** One call's way to the file system. */
export class Files {
  /** @param attempt Gives the job's result, or a negative errno. */
  constructor(readonly attempt: (job: Job) => Procedure<number>) {}

  /** A failure throws "cannot `action`". */
  *run(action: string, job: Job): Procedure<number> {
    const result = yield* this.attempt(job);
    if (result < 0) throw storageError(action, result);
    return result;
  }

  /** Undefined if there is no such file, or it cannot be reached. */
  *status(file: Pick<Job, 'fd' | 'path'>): Procedure<Status | undefined> {
    const fields = new BigUint64Array(4);
    if ((yield* this.attempt({ op: Op.Stat, ...file, bytes: new Uint8Array(fields.buffer) })) < 0)
      return undefined;
    const [mode, size, inode, modified] = fields;
    return {
      regular: (Number(mode) & fs.S_IFMT) === fs.S_IFREG,
      permissions: Number(mode) & 0o777,
      size: Number(size),
      inode: String(inode),
      version: `${inode}-${size}-${modified}`,
    };
  }

  /** A link's target or a folder's names. Undefined if the path is not such a thing. */
  *text(op: Op.Readlink | Op.List, path: string): Procedure<string | undefined> {
    const bytes = Buffer.allocUnsafe(TEXT_BYTES);
    const length = yield* this.attempt({ op, path, bytes });
    return length < 0 ? undefined : bytes.toString('utf8', 0, length);
  }
}

/** Runs a procedure to its end, and blocks the thread. */
export function withFilesSync(procedure: (files: Files) => Procedure): void {
  // eslint-disable-next-line require-yield
  const files = new Files(function* (job) {
    return runJob(job);
  });
  procedure(files).next();
}
