// The signals by which a batch system asks a job to stop.
import { constants } from 'node:os';
import type { StopLink } from '../bootstrap/bootstrap.js';
import { launchNative } from '../bootstrap/link-native.js';
import '../bootstrap/link-signal-guard.js';
import type { StopVoter } from '../coll/calls/stop.js';
import type { Pessimist } from '../vprotocol/pessimist.js';

launchNative.noteSignal(constants.signals.SIGUSR1);

/** Votes to stop once this process or its launcher has had SIGUSR1 or SIGTERM. */
export class Stopping implements StopVoter {
  private state: 'unasked' | 'asking' | 'stopping' = 'unasked';

  constructor(
    private readonly launcher: StopLink | undefined,
    private readonly log: Pessimist | undefined,
  ) {}

  /** Whether the program has been told to stop. */
  get told(): boolean {
    return this.state === 'stopping';
  }

  vote(): boolean {
    if (this.state === 'unasked') this.takeSigterm();
    return this.log === undefined ? this.signalled() : this.log.logged(this.signalled);
  }

  carried(): void {
    if (this.state === 'stopping') return;
    this.state = 'stopping';
    this.launcher?.stopping();
  }

  private readonly signalled = (): boolean => launchNative.signalNoted() || this.launcher?.requested === true;

  private takeSigterm(): void {
    this.state = 'asking';
    launchNative.noteSignal(constants.signals.SIGTERM);
    // Libraries that clean up at a signal do so only if theirs is the last listener.
    process.on('SIGTERM', () => {});
    this.launcher?.asking();
  }
}
