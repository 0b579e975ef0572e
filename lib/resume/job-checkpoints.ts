// Which generations a rank has to do with, from the start of its launch to the end.
import { familyOf } from '../api/communicator.js';
import { HawserError, messageOf } from '../base/errors.js';
import { refuse } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import { reviveState, type SavedState } from '../values/state.js';
import type { Classes } from '../values/traits.js';
import { attempt, ifPossible, valueOf } from './failure.js';
import { refuseToOverwrite, type Start } from './keeper.js';
import { readManifest } from './manifest.js';
import { type Picked, pickGeneration } from './pick.js';
import { Save } from './save.js';
import { type Host, type Part, Site } from './site.js';
import type { Steps } from './steps.js';

export class JobCheckpoints {
  private readonly stack: Stack;
  private readonly site: Site;
  /** Undefined without --resume. */
  private start: Start | undefined = undefined;
  /** What `restore` has yet to give. */
  private picked: Picked | undefined = undefined;
  /** The generation that this rank would load if it were restarted. */
  private needed: number | undefined = undefined;
  private triedToRestore: boolean = false;
  private saving: boolean = false;
  private hasSaved: boolean = false;

  /** Touches nothing in a first incarnation, since the program may have no use for the folder. */
  constructor(path: string, host: Host) {
    this.stack = familyOf(host.world).stack;
    const site = (this.site = new Site(path, host));
    if (host.bootstrap.incarnation > 0) valueOf(attempt(site.cannot('lock'), () => site.keeper?.reclaim()));
  }

  /** Collective. */
  resume(): void {
    ({ start: this.start, picked: this.picked } = pickGeneration(this.site));
    if (this.stack.replayable) this.needed = this.picked?.part.generation;
  }

  /** The state that the launch began with, if any. */
  restoreLaunch(classes: Classes): unknown {
    const { picked, start } = this;
    if (picked !== undefined) {
      this.triedToRestore = true;
      const state = this.revive(picked, classes);
      this.picked = undefined;
      return state;
    }
    if (start?.resumed) refuse(this.stack, 'HAWSER_INVALID_STATE', 'restore() may be called only once');
    if (start === undefined && !this.hasSaved && this.site.host.bootstrap.incarnation === 0)
      this.startAfresh();
    return undefined;
  }

  revive({ part, state = this.site.load(part) }: Picked, classes: Classes): unknown {
    try {
      return reviveState(state, classes);
    } catch (cause) {
      if (cause instanceof HawserError) throw cause;
      const path = this.site.folder.generation(part.generation);
      const [then, now] = [ifPossible(() => readManifest(path))?.node, process.versions.node];
      const nodes =
        then === undefined || then === now ? '' : `. It was saved under Node ${then}, and this is ${now}`;
      const message = `rank ${this.stack.rank} cannot restore its state from ${path}: ${messageOf(cause)}${nodes}`;
      throw new HawserError('HAWSER_UNRECOVERABLE', message, { cause });
    }
  }

  /** Says that this rank has a checkpoint of its own, and where its state is if that is in a generation. */
  restartsFrom(part: Part | undefined): void {
    this.picked = undefined;
    this.needed = part?.generation;
  }

  /** Collective. */
  *save(read: () => SavedState, blocking: boolean): Steps<Part> {
    if (this.saving)
      refuse(this.stack, 'HAWSER_INVALID_STATE', 'checkpointJob() is under way already: await it first');
    this.saving = this.hasSaved = true;
    try {
      const unrestored = this.picked !== undefined;
      const claims = { needed: this.needed, unrestored, thwarted: unrestored && this.triedToRestore };
      return yield* new Save(this.site, this.start, blocking).steps(read, claims);
    } finally {
      this.saving = false;
    }
  }

  close(): void {
    this.site.keeper?.close();
  }

  /** What would refuse the first save is better found now, before hours of work depend on it. */
  private startAfresh(): void {
    const { site } = this;
    const { folder, keeper } = site;
    if (ifPossible(() => folder.generations())?.length) refuseToOverwrite(folder);
    // Jobs that only recover may share a folder.
    valueOf(
      attempt(site.cannot('use'), () => (this.stack.replayable ? keeper?.checkFree() : keeper?.claim())),
    );
  }
}
