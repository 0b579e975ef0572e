// How the ranks save one generation. Each writes and syncs its own file, and then rank 0 commits them all or none.
import { closeSync, fsync, fsyncSync, mkdirSync, openSync, rmdirSync, unlink, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Communicator, familyOf } from '../api/communicator.js';
import { HawserError } from '../base/errors.js';
import { refuse } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import type { SavedState } from '../values/state.js';
import { checkIdle, checkReceived, flushMessages } from './cut.js';
import { attempt, failed, type Failure, failureOf, ifPossible, type Result, valueOf } from './failure.js';
import { PRIVATE_FILE, PRIVATE_FOLDER, rankFileName } from './folder.js';
import type { Commit, Start } from './keeper.js';
import type { FileSums } from './manifest.js';
import { writeRankFile } from './rank-file.js';
import type { Part, Site } from './site.js';
import { outcomeOf, type Steps } from './steps.js';

/** Freeing a longer file takes long enough to leave to another thread. */
const MAX_PROMPT_BYTES = 2 ** 22;

/** What a rank still wants of earlier generations. */
export interface Claims {
  /** The one that it would load if it were restarted. */
  readonly needed: number | undefined;
  /** Whether it has yet to take its state from the one that the launch resumed. */
  readonly unrestored: boolean;
  /** Whether it has tried to, and could not. */
  readonly thwarted: boolean;
}

/** What each rank tells rank 0. */
interface Report extends Claims {
  readonly file: Result<FileSums>;
}

/** One call of `checkpointJob`. */
export class Save {
  private readonly stack: Stack;
  /** The same on every rank, and in a replay. */
  private readonly id: string;

  /** @param start Undefined without --resume. */
  constructor(
    private readonly site: Site,
    private readonly start: Start | undefined,
    private readonly blocking: boolean,
  ) {
    const { world } = site.host;
    this.stack = familyOf(world).stack;
    this.id = `${site.launch}-${world.group.sequence}`;
  }

  /** The state has been read by the first step. */
  *steps(read: () => SavedState, claims: Claims): Steps<Part> {
    const { site, id } = this;
    let comm;
    try {
      const written = site.logged(() => this.write(read));
      comm = yield* outcomeOf(site.privateWorld('checkpointJob'));
      const unreceived = yield* this.findUnreceived(comm);
      const file = written instanceof Promise ? yield* outcomeOf(written) : written;
      const report: Report = {
        file: file.failure === undefined && unreceived !== undefined ? { failure: unreceived } : file,
        ...site.logged(() => claims),
      };
      const reports = yield* outcomeOf(comm.gatherValue(report));
      const outcome = (yield* outcomeOf(
        comm.bcastValue(reports && site.logged(() => this.decide(reports))),
      ))!;
      if (outcome.failure !== undefined) this.removeOwnFile(id, 0);
      const { generation, discarded } = valueOf(outcome);
      for (const old of discarded) this.removeOwnFile(old, file.value!.bytes);
      return { generation, sums: file.value! };
    } finally {
      if (comm === undefined) this.removeOwnFile(id, 0);
      else comm.free();
    }
  }

  /** Only the wait for the disk is left to another thread, so the program may change its state at once. */
  private write(read: () => SavedState): Result<FileSums> | Promise<Result<FileSums>> {
    const { stack, site, blocking } = this;
    const task = site.cannot('write in');
    let fd: number | undefined;
    const written = attempt(task, () => {
      checkIdle(stack, site.host.pml.snapshot());
      const state = this.named(read);
      const partial = site.folder.partial(this.id);
      mkdirSync(site.folder.path, { recursive: true });
      mkdirSync(partial, { recursive: true, mode: PRIVATE_FOLDER });
      fd = openSync(join(partial, rankFileName(stack.rank)), 'w', PRIVATE_FILE);
      const sums = writeRankFile(fd, stack.rank, state);
      if (blocking) fsyncSync(fd);
      return sums;
    });
    const close = (result: Result<FileSums>): Result<FileSums> => {
      const { failure } = attempt(task, () => fd !== undefined && closeSync(fd));
      return failure === undefined || result.failure !== undefined ? result : { failure };
    };
    if (blocking || written.failure !== undefined) return close(written);
    return promisify(fsync)(fd!).then(
      () => close(written),
      (error) => close(failed(task, error)),
    );
  }

  /** Every rank will throw this rank's error, so it says whose it is. */
  private named(read: () => SavedState): SavedState {
    try {
      return read();
    } catch (error) {
      if (error instanceof HawserError) refuse(this.stack, error.code, error.message);
      throw error;
    }
  }

  private *findUnreceived(comm: Communicator): Steps<Failure | undefined> {
    const { site } = this;
    const { pml, protocol } = site.host;
    // A restarted rank's log may hold messages for peers that its new process has not met.
    const peers = site.logged(() =>
      protocol === undefined
        ? pml.snapshot().peers.map(({ rank }) => rank)
        : [...protocol.pml.peers.known.keys()],
    );
    yield* flushMessages(comm, peers);
    return site.logged(() => failureOf(() => checkReceived(comm, pml.snapshot())));
  }

  private decide(reports: readonly Report[]): Result<Commit> {
    const keeper = this.site.keeper!;
    const decision = attempt(this.site.cannot('write in'), () => {
      const files = reports.map(({ file }) => valueOf(file));
      checkRestored(reports);
      const needed = new Set(reports.flatMap((report) => report.needed ?? []));
      return keeper.commit({ id: this.id, files }, this.start, [...needed]);
    });
    if (decision.failure !== undefined) keeper.removePartials();
    return decision;
  }

  /** The ranks share this work. The last removes the folder, and the keeper sees to whatever is left. */
  private removeOwnFile(id: string, bytes: number): void {
    const partial = this.site.folder.partial(id);
    const path = join(partial, rankFileName(this.stack.rank));
    const removeFolder = (): void => ifPossible(() => rmdirSync(partial));
    if (bytes > MAX_PROMPT_BYTES) return unlink(path, removeFolder);
    ifPossible(() => unlinkSync(path));
    removeFolder();
  }
}

/** Later generations would push out the one whose state the program never took. Some ranks may have no state to take. */
function checkRestored(ranks: readonly Claims[]): void {
  const thwarted = ranks.findIndex((claims) => claims.thwarted);
  if (thwarted < 0 && !ranks.every(({ unrestored }) => unrestored)) return;
  const rule =
    thwarted < 0
      ? 'under --resume, call restore()'
      : `restore() failed on rank ${thwarted}, and must succeed`;
  throw new HawserError(
    'HAWSER_INVALID_STATE',
    `${rule} before checkpointJob(), or what was saved would be lost`,
  );
}
