// Joins the pessimist vprotocol to a real process. Only a rank run with --recover loads this.
import { crc32c } from '../base/crc.js';
import { HawserError, messageOf } from '../base/errors.js';
import type { JobListener, RecoveryLink } from '../bootstrap/bootstrap.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../pml/operation.js';
import { Pessimist } from '../vprotocol/pessimist.js';
import type { EventStore } from '../vprotocol/surroundings.js';
import type { Rank } from './rank.js';
import { valueDigest } from './recovery-digest.js';
import { CheckpointFiles, SpillFile } from './recovery-files.js';

const resolved = Promise.resolve();

/** A tick queued from a microtask runs once all microtasks have. */
function afterMicrotasks(callback: () => void): void {
  void resolved.then(() => process.nextTick(callback));
}

export function checkRecoverable({ bootstrap }: Rank): void {
  if (bootstrap.recovery !== undefined) return;
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    '--recover (HAWSER_RECOVER) needs a launcher that can restart a rank: start the job with "hawser run --recover", ' +
      'which also works inside a Slurm allocation',
  );
}

export class Recovery implements JobListener {
  readonly protocol: Pessimist;

  /** Nothing may make progress between the rank's joining and this. */
  constructor(
    private readonly rank: Rank,
    private readonly engine: Engine,
  ) {
    const { bootstrap, settings, timers, pml } = rank;
    const link = bootstrap.recovery!;
    const fail = (error: Error): never => this.fail(error);
    this.protocol = new Pessimist(pml, engine, {
      rank: bootstrap.rank,
      size: bootstrap.size,
      incarnation: bootstrap.incarnation,
      timers,
      credit: settings.credit,
      logMemory: settings.logMemory,
      events: this.eventStore(link),
      checkpoints: new CheckpointFiles(link, bootstrap.rank, bootstrap.incarnation),
      spill: new SpillFile(link.scratchDirectory, bootstrap.rank, fail),
      eagerLimit: (peer) => this.eagerLimit(peer),
      hasCredit: (peer, length, ahead) => pml.hasCredit(peer, length, ahead),
      checksum: crc32c,
      valueDigest,
      afterMicrotasks,
      fail,
    });
    pml.hooks = this.protocol.pml;
    for (const stream of [process.stdout, process.stderr]) this.logBeforeWrites(stream);
    // News that came early goes first, or this rank would greet a peer's new process and then start over with it.
    bootstrap.listen(this);
    this.orFail(() => this.protocol.start());
  }

  peerRestarting(peer: number): void {
    this.rank.restarting.add(peer);
  }

  peerRestarted(peer: number): void {
    const { cards, pml, restarting } = this.rank;
    restarting.delete(peer);
    this.protocol.peerRestarted(peer, () => {
      cards.forget(peer);
      pml.peerRestarted(peer, new HawserError('HAWSER_UNREACHABLE', `rank ${peer} was restarted`));
    });
  }

  peerLeaving(peer: number): void {
    this.protocol.peerLeaving(peer);
  }

  /** Only a process that ended without running its exit handlers goes before the rest. */
  peerLeft(peer: number): void {
    this.rank.peerLeft(peer);
  }

  /** Blocks until every rank has ended, since until then one may be killed and need this rank's log. */
  serve(): void {
    this.engine.block(this.protocol.ended());
    const released = new Operation();
    this.rank.bootstrap.leave(() => released.complete());
    this.engine.block(released);
  }

  /** Two ranks that a lost host has parted, or brought together, began on another transport. */
  private eagerLimit(peer: number): number {
    const { bootstrap, cards, pml, settings } = this.rank;
    const hosts = bootstrap.hostMap();
    const moved = (hosts[peer] === hosts[bootstrap.rank]) !== (cards.of(peer).hostId === cards.hostId);
    return moved
      ? Math.max(settings.smEagerLimit, settings.tcpEagerLimit, settings.verbsEagerLimit)
      : pml.eagerLimit(peer);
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
