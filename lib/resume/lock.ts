// Keeps other jobs out of a checkpoint folder. The kernel holds the lock, so it goes with its process however that ends.
import { closeSync, constants, ftruncateSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { hostname } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { HawserError } from '../base/errors.js';
import { Op, runJob } from '../io/files.js';
import { ifPossible } from './failure.js';
import { type Folder, PRIVATE_FILE } from './folder.js';

const { O_RDWR, O_CREAT, O_NOFOLLOW } = constants;

/** A job that has just been killed may take a moment to die. */
const PATIENCE_MS = 5000;
const RETRY_MS = 20;

/** What the lock's file says. It outlasts the lock, so it never shows that the folder is in use. */
interface Holder {
  readonly launch?: string;
  readonly host?: string;
  readonly pid?: number;
}

export class Lock {
  private fd: number | undefined = undefined;

  constructor(
    private readonly folder: Folder,
    private readonly launch: string,
    private readonly warn: (message: string) => void,
  ) {}

  get held(): boolean {
    return this.fd !== undefined;
  }

  /** Takes it again, if this launch was the last to have it. */
  retake(): void {
    const wasOurs = (): boolean => this.holder().launch === this.launch;
    if (!wasOurs()) return;
    try {
      this.take();
    } catch (error) {
      if (!(error instanceof HawserError) || !wasOurs()) throw error;
      // A file server keeps a lost host's lock for minutes, or until that host is back.
      rmSync(this.folder.lock);
      this.take();
    }
  }

  take(): void {
    const fd = openSync(this.folder.lock, O_RDWR | O_CREAT | O_NOFOLLOW, PRIVATE_FILE);
    try {
      this.acquire(fd);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
    this.fd = fd;
    const holder: Holder = { launch: this.launch, host: hostname(), pid: process.pid };
    // A job can still resume from a full disk.
    ifPossible(() => ftruncateSync(fd, writeSync(fd, `${JSON.stringify(holder)}\n`, 0)));
  }

  /** Throws if another job holds it, and leaves no trace. */
  checkFree(): void {
    const fd = ifPossible(() => openSync(this.folder.lock, O_RDWR | O_NOFOLLOW));
    if (fd === undefined) return;
    try {
      this.acquire(fd);
    } finally {
      closeSync(fd);
    }
  }

  release(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  private acquire(fd: number): void {
    const { path } = this.folder;
    for (let waited = 0, errno; (errno = runJob({ op: Op.Lock, fd })) !== 0; waited += RETRY_MS) {
      const cause = getSystemErrorName(errno);
      if (!['EAGAIN', 'EACCES'].includes(cause))
        return this.warn(
          `${path} cannot be locked (${cause}), so another job there is noticed only when both save`,
        );
      if (waited >= PATIENCE_MS) {
        const { host, pid } = this.holder();
        const whose = host === undefined ? '' : `, whose rank 0 is process ${pid} on ${host}`;
        const message = `${path} is held by another running job${whose}: end that job, or give this one another --checkpoint-dir`;
        throw new HawserError('HAWSER_FOLDER_IN_USE', message);
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
  }

  private holder(): Holder {
    return ifPossible(() => JSON.parse(readFileSync(this.folder.lock, 'utf8'))) ?? {};
  }
}
