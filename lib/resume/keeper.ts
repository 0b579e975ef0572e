// Rank 0's work in the checkpoint folder. A kill at any point leaves every generation whole, and under --recover each
// step may be done again.
import { lstatSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HawserError } from '../base/errors.js';
import { syncFolder } from '../base/folders.js';
import { attempt, ifPossible } from './failure.js';
import { type Folder, rankFileName } from './folder.js';
import { Lock } from './lock.js';
import { MANIFEST, type Manifest, readManifest, writeManifest } from './manifest.js';

/** How many generations are kept, beside those that a replay could need. */
const KEPT = 2;

/** What a launch found in the folder. Both are 0 if it found nothing, or did not look. */
export interface Start {
  readonly newest: number;
  readonly resumed: number;
}

export interface Commit {
  readonly generation: number;
  /** The ids of the partial generations from which each rank is to remove its own file. */
  readonly discarded: readonly string[];
}

export function refuseToOverwrite({ path }: Folder): never {
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    `${path} holds what another job saved: add --resume (HAWSER_RESUME=1) to go on from it. ` +
      'To start afresh, remove it or give another --checkpoint-dir',
  );
}

export class Keeper {
  private readonly lock: Lock;
  private committed: number = 0;
  private saidUntidy: boolean = false;

  constructor(
    private readonly folder: Folder,
    private readonly launch: string,
    private readonly warn: (message: string) => void,
  ) {
    this.lock = new Lock(folder, launch, warn);
  }

  /** For a restarted rank 0, whose replay will not take the lock again. */
  reclaim(): void {
    this.lock.retake();
  }

  checkFree(): void {
    this.lock.checkFree();
  }

  /** Takes the folder for this launch, unless it has it already. */
  claim(): void {
    if (this.lock.held) return;
    mkdirSync(this.folder.path, { recursive: true });
    this.lock.take();
    // Any rank may have made the folder, and those above it. One that cannot be read was not among them.
    for (let { path } = this.folder; path !== dirname(path); path = dirname(path))
      ifPossible(() => syncFolder(dirname(path)));
    this.removePartials((id) => !id.startsWith(this.launch));
  }

  /**
   * Makes a generation of the partial one whose files the ranks have synced, and discards the old ones.
   * @param needed The generations that a restarted rank would load.
   */
  commit(manifest: Manifest, start: Start | undefined, needed: readonly number[]): Commit {
    const { folder } = this;
    this.claim();
    const found = folder.generations();
    const later = found.filter((number) => number > (start?.newest ?? 0));
    const lastId = later.length === 0 ? undefined : this.idOfOwn(later[0], start);
    if (lastId !== manifest.id) {
      later.unshift((later[0] ?? start?.newest ?? 0) + 1);
      this.publish(manifest, later[0]);
    }
    this.committed = later[0];
    syncFolder(folder.path);
    const kept = [...[...later, start?.resumed].slice(0, KEPT), ...needed];
    this.removePartials();
    return {
      generation: later[0],
      discarded: found.filter((number) => !kept.includes(number)).flatMap((number) => this.discard(number)),
    };
  }

  /** Call only while no rank is writing. Without the lock, it leaves other launches' alone. */
  removePartials(which = (id: string): boolean => this.lock.held || id.startsWith(this.launch)): void {
    for (const id of ifPossible(() => this.folder.partials())?.filter(which) ?? [])
      this.tidy(() => rmSync(this.folder.partial(id), { recursive: true, force: true }));
  }

  close(): void {
    if (this.lock.held) this.removePartials();
    this.lock.release();
  }

  /** Throws unless this launch saved the generation. That guards the folder even where locks do not cross hosts. */
  private idOfOwn(number: number, start: Start | undefined): string {
    if (number === this.committed) return this.launch;
    const id = ifPossible(() => readManifest(this.folder.generation(number)))?.id;
    if (id?.startsWith(this.launch)) return id;
    if (start === undefined && this.committed === 0) refuseToOverwrite(this.folder);
    const message = `another job has saved ${this.folder.generation(number)} since this one began: give each its own --checkpoint-dir`;
    throw new HawserError('HAWSER_FOLDER_IN_USE', message);
  }

  private publish(manifest: Manifest, number: number): void {
    const partial = this.folder.partial(manifest.id);
    const names = new Set(readdirSync(partial));
    const apart = manifest.files.findIndex((_, rank) => !names.has(rankFileName(rank)));
    if (apart >= 0) {
      const message = `rank 0 does not see what rank ${apart} wrote in ${this.folder.path}: give a --checkpoint-dir that all hosts share`;
      throw new HawserError('HAWSER_STORAGE', message);
    }
    writeManifest(partial, manifest);
    syncFolder(partial);
    renameSync(partial, this.folder.generation(number));
  }

  /** Renames it first, so that a kill leaves no generation half removed. */
  private discard(number: number): string[] {
    const id = `${this.launch}-old-${number}`;
    const [generation, partial] = [this.folder.generation(number), this.folder.partial(id)];
    const moved = this.tidy(() => {
      // What a link leads to is the user's own copy.
      if (lstatSync(generation).isSymbolicLink()) return rmSync(generation);
      renameSync(generation, partial);
      rmSync(join(partial, MANIFEST), { force: true });
    });
    return moved ? [id] : [];
  }

  /** What cannot be removed costs only space, and is tried again next time. */
  private tidy(removal: () => void): boolean {
    const { failure } = attempt(`an old generation cannot be removed from ${this.folder.path}`, removal);
    if (failure === undefined) return true;
    if (!this.saidUntidy) this.warn(failure.message);
    this.saidUntidy = true;
    return false;
  }
}
