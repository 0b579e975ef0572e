import { type Communicator, createWorld, familyOf } from '../api/communicator.js';
import { atCall, HawserError } from '../base/errors.js';
import { setStopVoter } from '../coll/calls/stop.js';
import type { Stack } from '../comm/stack.js';
import type { RealEngine } from '../engine/real-engine.js';
import { windowsOf } from '../osc/windows.js';
import type { DrPml } from '../pml/dr-pml.js';
import { Operation } from '../pml/operation.js';
import { JobCheckpoints } from '../resume/job-checkpoints.js';
import { buildStack } from './build-stack.js';
import { Diagnostics } from '../diagnostics/rank/diagnostics.js';
import type { LocalRank } from './local-rank.js';
import type { Recovery } from '../vprotocol/host/recovery.js';
import { provideStats, startCounting, type Stats } from './stats.js';
import { Stopping } from './stopping.js';

const TENDING_MS = 250;

/** A rank that has joined its job: the stack that its program sees, and how it ends. */
export class Session {
  readonly stack: Stack;
  readonly world: Communicator;
  readonly stopping: Stopping;
  /** Undefined without --checkpoint-dir. */
  readonly job: JobCheckpoints | undefined;
  private readonly pml: DrPml;
  private readonly engine: RealEngine;
  private readonly diagnostics: Diagnostics;
  private readonly counted: () => Stats;
  private readonly departed: number[] = [];
  private leaving: Operation | undefined = undefined;
  private finalized: Promise<void> | undefined = undefined;
  private closed: boolean = false;

  constructor(
    readonly rank: LocalRank,
    readonly recovery: Recovery | undefined,
  ) {
    const { bootstrap, timers } = rank;
    this.diagnostics = new Diagnostics(rank, () => this.stats());
    const { stack, pml, engine, protocol } = buildStack({
      ...rank.environment(),
      observe: (pml) => this.diagnostics.observe(pml),
      recovery: recovery?.lodging(),
    });
    this.stack = stack;
    this.pml = pml;
    this.counted = startCounting(pml, rank.btls, engine.progress);
    this.engine = engine;
    this.world = createWorld(stack);
    const windows = (engine.parking = windowsOf(stack));
    this.diagnostics.watch(pml, windows, stack.sites);
    this.stopping = new Stopping(bootstrap.stop, protocol);
    setStopVoter(stack, this.stopping);
    provideStats(stack, () => this.stats());
    process.on('exit', this.atExit);
    const tending = timers.create(() => {
      pml.checkWaits(bootstrap.name !== 'hawser');
      stack.convertors.clear();
      if (!this.closed || recovery !== undefined) tending.start(TENDING_MS);
    });
    tending.start(TENDING_MS);
    const peerLeft = (peer: number): void => this.peerLeft(peer);
    if (recovery !== undefined) recovery.start(protocol!, pml, engine, peerLeft);
    else bootstrap.listen({ peerLeft, peerRestarted: refuseRestart });
    // Only now, or a message could arrive before the vprotocol has loaded its checkpoint.
    engine.started();
    const { checkpointDir, resume } = rank.settings;
    if (checkpointDir !== undefined) {
      const warn = (message: string): void => rank.warn(message);
      this.job = new JobCheckpoints(checkpointDir, { world: this.world, pml, protocol, bootstrap, warn });
      if (resume) this.job.resume();
    } else if (resume) {
      const message = '--resume (HAWSER_RESUME) needs --checkpoint-dir (HAWSER_CHECKPOINT_DIR)';
      throw new HawserError('HAWSER_INVALID_SETTING', message);
    }
  }

  finalize(): Promise<void> {
    if (this.closed) return this.finalized ?? Promise.resolve();
    return (this.finalized ??= this.stack.engine.promise(this.leave(), (left) => this.close(left)));
  }

  finalizeSync(): void {
    if (this.closed) return;
    const left = this.leave();
    this.engine.block(left);
    this.close(left);
  }

  stats(): Stats {
    return { ...this.counted(), ...this.recovery?.protocol.stats() };
  }

  private leave(): Operation {
    this.stack.finalized = true;
    return (this.leaving ??= this.recovery?.protocol.finish() ?? this.drain());
  }

  /** Completes when nothing is owed to any peer, and the launcher lets this rank go. */
  private drain(): Operation {
    const left = new Operation();
    this.engine.progress.drain();
    windowsOf(this.stack).leave();
    familyOf(this.world).leave();
    this.pml.stopReceiving();
    const drained = this.pml.drained();
    drained.whenDone(() =>
      drained.error ? left.complete(drained.error) : this.rank.bootstrap.leave(() => left.complete()),
    );
    return left;
  }

  /** The launcher's word that a rank has left can overtake that rank's last messages. */
  private peerLeft(rank: number): void {
    if (this.departed.push(rank) > 1) return;
    this.rank.timers
      .create(() => {
        const ranks = this.departed.splice(0);
        this.engine.progress.drain();
        for (const peer of ranks) this.pml.peerLeft(peer);
      })
      .start(0);
  }

  private close(left: Operation): void {
    const error = left.error ?? this.stack.lostSend ?? familyOf(this.world).disagreement();
    if (error !== undefined) throw atCall(error);
    if (this.closed) return;
    this.closed = true;
    // Under recovery the rank stays until the process ends, so that it can be killed and restarted up to then.
    if (this.recovery === undefined) this.disconnect();
  }

  private disconnect(): void {
    process.off('exit', this.atExit);
    this.job?.close();
    this.diagnostics.close();
    this.pml.close();
    this.rank.close();
  }

  private abort(code: number): void {
    this.diagnostics.close();
    this.rank.bootstrap.abort(code);
  }

  private readonly atExit = (code: number): void => {
    // Some launchers leave the other ranks running when one fails.
    if (code !== 0) return this.abort(code);
    try {
      this.finalizeSync();
      if (this.recovery === undefined) return;
      this.recovery.serve();
      this.disconnect();
    } catch (error) {
      console.error(error);
      process.exitCode = 1;
      this.abort(1);
    }
  };
}

function refuseRestart(peer: number): never {
  throw new HawserError(
    'HAWSER_BOOTSTRAP',
    `rank ${peer} was restarted, but this rank runs without --recover`,
  );
}
