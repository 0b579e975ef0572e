import { HawserError } from '../base/errors.js';
import { type Communicator, createWorld } from '../comm/communicator.js';
import type { Stack } from '../comm/stack.js';
import type { RealEngine } from '../engine/real-engine.js';
import type { Operation } from '../pml/operation.js';
import { Rank } from './rank.js';

/** A rank that has joined its job: the stack that its program sees, and how it ends. */
export class Job {
  readonly stack: Stack;
  readonly world: Communicator;
  private leaving: Operation | undefined = undefined;
  private finalized: Promise<void> | undefined = undefined;
  private closed: boolean = false;

  constructor(
    readonly rank: Rank,
    private readonly engine: RealEngine,
  ) {
    const { bootstrap, pml, timers, settings } = rank;
    this.stack = {
      rank: bootstrap.rank,
      size: bootstrap.size,
      pml,
      engine,
      timers,
      synchronousSends: settings.synchronousSends,
      hostMap: () => bootstrap.hostMap(),
      finalized: false,
    };
    this.world = createWorld(this.stack);
    bootstrap.listen({
      peerLeft: (peer) => rank.peerLeft(peer),
      peerRestarted: (peer) => {
        throw new HawserError(
          'HAWSER_BOOTSTRAP',
          `rank ${peer} was restarted, but this rank runs without --recover`,
        );
      },
    });
    process.on('exit', this.atExit);
  }

  finalize(): Promise<void> {
    if (this.closed) return this.finalized ?? Promise.resolve();
    return (this.finalized ??= this.engine.promise(this.leave(), (left) => this.close(left)));
  }

  finalizeSync(): void {
    if (this.closed) return;
    const left = this.leave();
    this.engine.block(left);
    this.close(left);
  }

  private leave(): Operation {
    this.stack.finalized = true;
    return (this.leaving ??= this.rank.leave());
  }

  private close({ error }: Operation): void {
    if (error !== undefined) throw error;
    if (this.closed) return;
    this.closed = true;
    process.off('exit', this.atExit);
    this.engine.close();
    this.rank.close();
  }

  private readonly atExit = (code: number): void => {
    // Some launchers leave the other ranks running when one fails.
    if (code !== 0) return this.rank.bootstrap.abort(code);
    try {
      this.finalizeSync();
    } catch (error) {
      console.error(error);
      process.exitCode = 1;
      this.rank.bootstrap.abort(1);
    }
  };
}
