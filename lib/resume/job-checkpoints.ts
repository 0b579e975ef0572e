// How the ranks save a generation together, and pick one to resume from. Whatever touches the folder is logged, so a
// replay gets the same outcomes and writes nothing again.
import { createHash } from 'node:crypto';
import { closeSync, fsync, fsyncSync, mkdirSync, openSync, rmdirSync, unlink, unlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { Communicator, familyOf } from '../api/communicator.js';
import { HawserError } from '../base/errors.js';
import type { Bootstrap } from '../bootstrap/bootstrap.js';
import { duplicate } from '../coll/calls/split.js';
import { promise } from '../coll/drive.js';
import { CALLS } from '../coll/signature.js';
import { termsOf } from '../coll/terms.js';
import { refuse } from '../comm/checks.js';
import type { Pending } from '../comm/pending.js';
import type { Stack } from '../comm/stack.js';
import type { DrPml } from '../pml/dr-pml.js';
import type { LoadedState, SavedState } from '../values/state.js';
import type { Pessimist } from '../vprotocol/pessimist.js';
import { checkIdle, checkReceived, flushMessages } from './cut.js';
import { attempt, Damage, failed, type Failure, type Result, valueOf } from './failure.js';
import { Folder, PRIVATE_FILE, PRIVATE_FOLDER, rankFileName } from './folder.js';
import { type Commit, Keeper, refuseToOverwrite, type Start } from './keeper.js';
import { type FileSums, readManifest } from './manifest.js';
import { readRankFile, writeRankFile } from './rank-file.js';
import { outcomeOf, type Steps } from './steps.js';

/** Freeing a longer file takes long enough to leave to another thread. */
const MAX_PROMPT_BYTES = 2 ** 22;

/** This rank's file in a generation. */
export interface Part {
  readonly generation: number;
  readonly sums: FileSums;
}

/** What each rank tells rank 0. */
interface Report {
  readonly file: Result<FileSums>;
  /** The generation that the rank would load if it were restarted. */
  readonly needed: number | undefined;
}

interface Host {
  readonly world: Communicator;
  readonly pml: DrPml;
  readonly protocol: Pessimist | undefined;
  readonly bootstrap: Bootstrap;
  warn(message: string): void;
}

export class JobCheckpoints {
  private readonly stack: Stack;
  private readonly folder: Folder;
  /** The same on every rank and in every incarnation. */
  private readonly launch: string;
  /** Only rank 0 has one. */
  private readonly keeper: Keeper | undefined;
  /** Undefined without --resume. */
  private start: Start | undefined = undefined;
  /** What `restore` has yet to give. A replay loads it only if it is asked to. */
  private unclaimed: { readonly part: Part; readonly state: LoadedState | undefined } | undefined = undefined;
  private needed: number | undefined = undefined;
  private saving: boolean = false;
  private hasSaved: boolean = false;

  /** Touches nothing in a first incarnation, since jobs that only recover may share a folder. */
  constructor(
    path: string,
    private readonly host: Host,
  ) {
    const { world, bootstrap, warn } = host;
    this.stack = familyOf(world).stack;
    this.folder = new Folder(resolve(path));
    this.launch = createHash('sha256').update('launch').update(bootstrap.secret()).digest('hex').slice(0, 16);
    this.keeper = world.rank === 0 ? new Keeper(this.folder, this.launch, warn) : undefined;
    if (bootstrap.incarnation > 0) valueOf(attempt(this.cannot('lock'), () => this.keeper?.reclaim()));
  }

  /** Collective. Takes the folder, and loads the newest generation that is whole on every rank. */
  resume(): void {
    const comm = this.privateWorld('--resume').waitSync();
    const found = this.fromKeeper(comm, 'use', (keeper) => {
      keeper.claim();
      return this.folder.generations();
    });
    const damage: string[] = [];
    const resumed = found.find((generation) => {
      try {
        this.unclaimed = this.open(comm, generation);
        return true;
      } catch (error) {
        if (!(error instanceof Damage)) throw error;
        damage.push(error.message);
        return false;
      }
    });
    comm.free();
    if (damage.length > 0) this.tellOfDamage(damage.join('; '), resumed);
    this.start = { newest: found[0] ?? 0, resumed: resumed ?? 0 };
    if (this.host.protocol !== undefined) this.needed = resumed;
  }

  /** The state that the launch began with, if any. Without --resume, refuses a folder in which there is one. */
  restoreLaunch<T>(revive: (loaded: LoadedState) => T): T | undefined {
    const { unclaimed, start, folder } = this;
    if (unclaimed !== undefined) {
      const state = revive(unclaimed.state ?? this.load(unclaimed.part));
      this.unclaimed = undefined;
      return state;
    }
    if (start?.resumed) refuse(this.stack, 'HAWSER_INVALID_STATE', 'restore() may be called only once');
    const fresh = start === undefined && !this.hasSaved && this.host.bootstrap.incarnation === 0;
    if (fresh && attempt('', () => folder.generations()).value?.length) refuseToOverwrite(folder);
    return undefined;
  }

  /** Says that this rank has a checkpoint of its own, and where its state is if that is in a generation. */
  restartsFrom(part: Part | undefined): void {
    this.unclaimed = undefined;
    this.needed = part?.generation;
  }

  load({ generation, sums }: Part): LoadedState {
    const { rank } = this.stack;
    const path = join(this.folder.generation(generation), rankFileName(rank));
    return valueOf(attempt(this.cannot('read'), () => readRankFile(path, rank, sums)));
  }

  /** Collective. The state has been read by the first step. */
  *save(read: () => SavedState, blocking: boolean): Steps<Part> {
    if (this.saving)
      refuse(this.stack, 'HAWSER_INVALID_STATE', 'checkpointJob() is under way already: await it first');
    const id = `${this.launch}-${this.host.world.group.sequence}`;
    let comm;
    this.saving = this.hasSaved = true;
    try {
      const written = this.logged(() => this.write(id, read, blocking));
      comm = yield* outcomeOf(this.privateWorld('checkpointJob'));
      const unreceived = yield* this.findUnreceived(comm);
      const file = written instanceof Promise ? yield* outcomeOf(written) : written;
      const report: Report = {
        file: unreceived === undefined ? file : { failure: unreceived },
        needed: this.logged(() => this.needed),
      };
      const reports = yield* outcomeOf(comm.gatherValue(report));
      const decision = reports && this.logged(() => this.decide(id, reports));
      const outcome = (yield* outcomeOf(comm.bcastValue(decision)))!;
      if (outcome.failure !== undefined) this.removeOwnFile(id, 0);
      const { generation, discarded } = valueOf(outcome);
      for (const old of discarded) this.removeOwnFile(old, file.value!.bytes);
      return { generation, sums: file.value! };
    } finally {
      this.saving = false;
      if (comm === undefined) this.removeOwnFile(id, 0);
      else comm.free();
    }
  }

  close(): void {
    this.keeper?.close();
  }

  /** The program's next call on the world cannot come between the steps, and any other call in its place is a mismatch. */
  private privateWorld(name: string): Pending<Communicator> {
    const { group, family } = this.host.world;
    return promise(group, name, undefined, () =>
      duplicate(group, {
        family,
        call: { ...CALLS.dup, name },
        terms: { ...termsOf(name), name: '' },
        make: (membership) => new Communicator(family, { ...membership, label: name }),
      }),
    );
  }

  private open(comm: Communicator, generation: number): { part: Part; state: LoadedState | undefined } {
    const path = this.folder.generation(generation);
    const { files } = this.fromKeeper(comm, 'read', () => readManifest(path));
    if (files.length !== comm.size) {
      throw new HawserError(
        'HAWSER_INVALID_SETTING',
        `${path} was saved by ${files.length} ranks, and this job has ${comm.size}: resume it with ${files.length}. ` +
          'To change the number, pass the data through writeArray() and readArray()',
      );
    }
    const part = { generation, sums: files[comm.rank] };
    let state: LoadedState | undefined;
    const own = this.logged(() => attempt('', () => void (state = this.load(part))).failure);
    const failure = comm.allreduceValueSync(own, graver);
    if (failure !== undefined) valueOf({ failure });
    return { part, state };
  }

  private tellOfDamage(damage: string, resumed: number | undefined): void {
    if (resumed === undefined) {
      const message = `there is no whole generation to resume from: ${damage}. All hosts must share the folder; to start afresh, remove it`;
      throw new HawserError('HAWSER_UNRECOVERABLE', message);
    }
    if (this.keeper === undefined) return;
    this.logged(() => this.host.warn(`${damage}, so the job resumes from generation ${resumed}`));
  }

  private write(
    id: string,
    read: () => SavedState,
    blocking: boolean,
  ): Result<FileSums> | Promise<Result<FileSums>> {
    const { stack, folder } = this;
    const task = this.cannot('write in');
    let fd: number | undefined;
    const written = attempt(task, () => {
      if (this.unclaimed !== undefined) {
        const problem =
          'under --resume, call restore() before checkpointJob(), or what was saved would be lost';
        refuse(stack, 'HAWSER_INVALID_STATE', problem);
      }
      checkIdle(stack, this.host.pml.snapshot());
      const state = this.named(read);
      mkdirSync(folder.path, { recursive: true });
      mkdirSync(folder.partial(id), { recursive: true, mode: PRIVATE_FOLDER });
      fd = openSync(join(folder.partial(id), rankFileName(stack.rank)), 'w', PRIVATE_FILE);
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
    const { pml, protocol } = this.host;
    const peers = this.logged(() =>
      protocol === undefined
        ? pml.snapshot().peers.map(({ rank }) => rank)
        : [...protocol.pml.peers.known.keys()],
    );
    yield* flushMessages(comm, peers);
    return this.logged(() => attempt('', () => checkReceived(comm, pml.snapshot())).failure);
  }

  private decide(id: string, reports: readonly Report[]): Result<Commit> {
    const keeper = this.keeper!;
    const decision = attempt(this.cannot('write in'), () => {
      keeper.claim();
      const files = reports.map(({ file }) => valueOf(file));
      const needed = new Set(reports.flatMap((report) => report.needed ?? []));
      return keeper.commit({ id, files }, this.start, [...needed]);
    });
    if (decision.failure !== undefined) keeper.removePartials();
    return decision;
  }

  /** The ranks share this work. The last removes the folder, and the keeper sees to whatever is left. */
  private removeOwnFile(id: string, bytes: number): void {
    const partial = this.folder.partial(id);
    const path = join(partial, rankFileName(this.stack.rank));
    const removeFolder = (): void => void attempt('', () => rmdirSync(partial));
    if (bytes > MAX_PROMPT_BYTES) return unlink(path, removeFolder);
    attempt('', () => unlinkSync(path));
    removeFolder();
  }

  /** Every rank gets what rank 0's work returns or throws. */
  private fromKeeper<T>(comm: Communicator, verb: string, work: (keeper: Keeper) => T): T {
    const { keeper } = this;
    return valueOf(
      comm.bcastValueSync(keeper && this.logged(() => attempt(this.cannot(verb), () => work(keeper))))!,
    );
  }

  private logged<T>(source: () => T): T {
    const { protocol } = this.host;
    return protocol === undefined ? source() : protocol.logged(source);
  }

  private cannot(verb: string): string {
    return `rank ${this.stack.rank} cannot ${verb} ${this.folder.path} (--checkpoint-dir)`;
  }
}

/** Falling back is right only if nothing but damage is in the way. */
function graver(a: Failure | undefined, b: Failure | undefined): Failure | undefined {
  return a === undefined || (a.damage && b?.damage === false) ? b : a;
}
