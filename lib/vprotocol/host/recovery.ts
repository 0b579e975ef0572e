// Joins the pessimist vprotocol to a real process. Only a rank run with --recover loads this.

import type { Card } from '../../../btl/btl.js';
import { HawserError, messageOf } from '../../base/errors.js';
import type { Bootstrap, JobListener, RecoveryLink } from '../../bootstrap/bootstrap.js';
import type { Engine } from '../../engine/engine.js';
import type { DrPml } from '../../pml/dr-pml.js';
import { Operation } from '../../pml/operation.js';
import type { Settings } from '../../settings/table.js';
import { Pessimist } from '../pessimist.js';
import type { EventStore, Lodging } from '../surroundings.js';

import { CheckpointFiles, SpillFile } from './files.js';

const resolved = Promise.resolve();

/** A tick queued from a microtask runs once all microtasks have. */
function afterMicrotasks(callback: () => void): void {
  void resolved.then(process.nextTick.bind(process, callback));
}

/** The process that is logging. */
interface Host {
  readonly bootstrap: Bootstrap;
  readonly settings: Settings;
  readonly cards: { readonly hostId: string; of(rank: number): Card; forget(rank: number): void };
  readonly restarting: Set<number>;
}

export class Recovery implements JobListener {
  // Set by `start`.
  protocol!: Pessimist;
  peerLeft!: (peer: number) => void;
  private pml!: DrPml;
  private engine!: Engine;

  constructor(private readonly rank: Host) {
    if (rank.bootstrap.recovery !== undefined) return;
    throw new HawserError(
      'HAWSER_INVALID_SETTING',
      '--recover (HAWSER_RECOVER) needs a launcher that can restart a rank: start the job with "hawser run --recover", ' +
        'which also works inside a Slurm allocation',
    );
  }

  /** Call once the rank has joined. */
  lodging(): Lodging & { Protocol: typeof Pessimist } {
    const { bootstrap, settings } = this.rank;
    const link = bootstrap.recovery!;
    const fail = (error: Error): never => this.fail(error);
    return {
      Protocol: Pessimist,
      logMemory: settings.logMemory,
      events: this.eventStore(link),
      checkpoints: new CheckpointFiles(link, bootstrap.rank, bootstrap.incarnation),
      spill: new SpillFile(link.scratchDirectory, bootstrap.rank, fail),
      formerEagerLimit: (peer) => this.formerEagerLimit(peer),
      afterMicrotasks,
      fail,
    };
  }

  /** @param peerLeft Only a process that ended without running its exit handlers goes before the rest. */
  start(protocol: Pessimist, pml: DrPml, engine: Engine, peerLeft: (peer: number) => void): void {
    Object.assign(this, { protocol, pml, engine, peerLeft });
    for (const stream of [process.stdout, process.stderr]) this.logBeforeWrites(stream);
    // News that came early goes first, or this rank would greet a peer's new process and then start over with it.
    this.rank.bootstrap.listen(this);
    this.orFail(() => protocol.start());
  }

  peerRestarting(peer: number): void {
    this.rank.restarting.add(peer);
  }

  peerRestarted(peer: number): void {
    const { cards, restarting } = this.rank;
    restarting.delete(peer);
    this.protocol.peerRestarted(peer, () => {
      cards.forget(peer);
      this.pml.peerRestarted(peer, new HawserError('HAWSER_UNREACHABLE', `rank ${peer} was restarted`));
    });
  }

  peerLeaving(peer: number): void {
    this.protocol.peerLeaving(peer);
  }

  /** Blocks until every rank has ended, since until then one may be killed and need this rank's log. */
  serve(): void {
    this.engine.block(this.protocol.ended());
    const released = new Operation();
    this.rank.bootstrap.leave(() => released.complete());
    this.engine.block(released);
  }

  /** Two ranks that a lost host has parted, or brought together, began on another transport. */
  private formerEagerLimit(peer: number): number | undefined {
    const { bootstrap, cards, settings } = this.rank;
    const hosts = bootstrap.hostMap();
    const moved = (hosts[peer] === hosts[bootstrap.rank]) !== (cards.of(peer).hostId === cards.hostId);
    return moved
      ? Math.max(settings.smEagerLimit, settings.tcpEagerLimit, settings.verbsEagerLimit)
      : undefined;
  }

  private eventStore(link: RecoveryLink): EventStore {
    return {
      get setupEvents() {
        return link.setupEvents;
      },
      get laterEvents() {
        return link.laterEvents;
      },
      append: (batch) => this.orFail(() => link.append(batch)),
      flush: () => this.orFail(() => link.flush()),
      restored: () => this.orFail(() => link.restored()),
    };
  }

  private logBeforeWrites(stream: NodeJS.WriteStream): void {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (...args: unknown[]): boolean => {
      this.protocol.beforeOutput();
      return write(...args);
    };
  }

  /** A program that caught the error would go on with a history that cannot be replayed. */
  private orFail(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fail(error);
    }
  }

  private fail(error: unknown): never {
    const { bootstrap } = this.rank;
    // Not on this rank's stderr, where a replay's lines may be taken for repeats.
    bootstrap.warn?.(`hawser: ${error instanceof HawserError ? `${error.code}: ` : ''}${messageOf(error)}`);
    bootstrap.abort(1);
    process.exit(1);
  }
}
