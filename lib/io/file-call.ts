// A collective call that also waits for the disk, and whose ranks all end with the same outcome.
import type { HawserError } from '../base/errors.js';
import { pin } from '../base/pin.js';
import { READABLE } from '../base/poller.js';
import { allgather } from '../coll/calls/move.js';
import { allreduce } from '../coll/calls/reduce.js';
import { Collective } from '../coll/collective.js';
import type { Schedule } from '../coll/compile.js';
import type { Group } from '../coll/group.js';
import type { Reduction } from '../coll/ops/reduction.js';
import { Plan } from '../coll/plan.js';
import type { Procedure } from '../coll/runner.js';
import { Slot } from '../coll/schedule.js';
import { CALLS } from '../coll/signature.js';
import { termsOf } from '../coll/terms.js';
import { type Convertor, NO_DATA } from '../data/convertor.js';
import { Operation } from '../pml/operation.js';
import { errorOf, type Problem } from './errors.js';
import { Files, finishJob, type Job, runJob, startJob } from './files.js';
import { currentHost, type Host } from './host.js';

/** How a step went, on one rank or on all. */
export interface Verdict<T> {
  readonly problem?: Problem;
  readonly value?: T;
}

/** Unwinds a procedure. Without an error, the executor has its own. */
export class Ended {
  constructor(readonly error?: HawserError) {}
}

const USUAL_PART_BYTES = 384;
const LENGTH_BYTES = 4;

export class FileCall extends Collective<void> {
  readonly host: Host = currentHost();
  readonly files: Files = new Files((job) => this.perform(job));
  /** The program's array, or the copy that stands in for it. Set when the call starts. */
  data: Convertor = NO_DATA;
  /** Keeps the arrays of the job that is under way from being collected. */
  private job: Job | undefined = undefined;
  /** Ends the pause, with no help from progress. */
  private hurry: (() => void) | undefined = undefined;
  private agreedError: HawserError | undefined = undefined;

  constructor(
    readonly group: Group,
    readonly name: string,
    data: Convertor,
  ) {
    const plan = new Plan({ id: CALLS.alltoall.id, name }, { terms: { id: termsOf(name).id, name: '' } });
    super(group, plan, [data, NO_DATA, NO_DATA], undefined);
    this.read = () => {
      if (this.agreedError !== undefined) throw this.agreedError;
    };
  }

  /** Sets what the call does. */
  running(procedure: () => Procedure): this {
    this.script = () => {
      const steps = this.inTurn(procedure);
      // A call that is abandoned still closes and removes its files. It waits for nothing by then.
      this.watch(() => steps.next());
      return steps;
    };
    return this;
  }

  /** Gives every rank all the ranks' values. If any has a problem, it ends the call with the first. */
  *share<T>(own: Verdict<T>): Procedure<T[]> {
    const verdicts = (yield* this.gather(JSON.stringify(own))).map((text): Verdict<T> => JSON.parse(text));
    const problem = verdicts.find((verdict) => verdict.problem)?.problem;
    if (problem !== undefined) throw new Ended(errorOf(problem));
    return verdicts.map(({ value }) => value!);
  }

  /** As `share` with no value, and quicker while all is well. */
  *settle(own: Verdict<undefined>): Procedure {
    const failed = Uint8Array.of(own.problem === undefined ? 0 : 1);
    yield* this.takePart(allreduce(this.group, failed, failed, 'max'));
    if (failed[0] !== 0) yield* this.share(own);
  }

  *communicate(schedule: Schedule, slots: Convertor[], reduction?: Reduction): Procedure {
    if (!this.done) yield this.load(schedule, slots, reduction);
    if (this.done) throw new Ended();
  }

  /** Memory that is the call's until it ends. Its contents are stale. */
  borrow(bytes: number): Uint8Array {
    const { scratch } = this.group;
    const memory = scratch.take(bytes);
    this.whenDone(() => scratch.give(memory));
    return memory.bytes;
  }

  /** Whether the disk may use the program's array in place, which then stays there until the call ends. */
  pinData(): boolean {
    const { scatter, buffer } = this.data;
    if (scatter?.layout !== undefined) return false;
    if (this.blocking) return true;
    const release = pin(buffer!);
    if (release !== undefined) this.whenDone(release);
    return release !== undefined;
  }

  checkData(): void {
    if (!this.data.intact()) throw this.detached();
  }

  override abandon(thrown: unknown): void {
    super.abandon(thrown);
    this.hurry?.();
  }

  /** Parts of one length go by the host's board, which values cannot. If a text does not fit, all go again. */
  private *gather(text: string, partBytes: number = USUAL_PART_BYTES): Procedure<string[]> {
    const { group } = this;
    const [part, whole] = [Buffer.alloc(partBytes), Buffer.alloc(partBytes * group.size)];
    part.writeUInt32LE(LENGTH_BYTES + Buffer.byteLength(text));
    part.write(text, LENGTH_BYTES);
    yield* this.takePart(allgather(group, part, whole, undefined));
    const lengths = Array.from({ length: group.size }, (_, rank) => whole.readUInt32LE(rank * partBytes));
    const longest = lengths.reduce((a, b) => Math.max(a, b));
    if (longest > partBytes) return yield* this.gather(text, longest);
    return lengths.map((length, rank) =>
      whole.toString('utf8', rank * partBytes + LENGTH_BYTES, rank * partBytes + length),
    );
  }

  /** Runs another collective as a part of this one. */
  private *takePart({ plan, slots, reduction }: Collective<void>): Procedure {
    yield* this.communicate(this.group.scheduleOf(plan), slots, reduction);
    if (!this.sound) throw new Ended();
  }

  /** A communicator's calls on files go one at a time, so that a read finds what an earlier call wrote. */
  private *inTurn(procedure: () => Procedure): Procedure {
    this.data = this.slots[Slot.Data];
    let earlier = this.previous;
    while (earlier !== undefined && !(earlier instanceof FileCall && !earlier.done))
      earlier = earlier.previous;
    if (earlier !== undefined && this.sound) {
      const turn = new Operation();
      const hurry = (): void => void (turn.done || turn.complete());
      earlier.watch(hurry);
      yield* this.waitOrHurry(turn, hurry);
    }
    try {
      if (!this.done) yield* procedure();
    } catch (thrown) {
      if (!(thrown instanceof Ended)) throw thrown;
      this.agreedError = thrown.error;
    }
  }

  private *perform(job: Job): Procedure<number> {
    if (this.blocking || !this.sound) return runJob(job);
    const { poller } = this.host;
    const doorbell = startJob(job);
    if (doorbell < 0) return doorbell;
    const finished = new Operation();
    let result = 0;
    const finish = (): void => {
      poller.unwatch(doorbell);
      result = finishJob(doorbell);
      finished.complete();
    };
    poller.watch(doorbell, READABLE, finish);
    this.job = job;
    yield* this.waitOrHurry(finished, finish);
    this.job = undefined;
    return result;
  }

  private *waitOrHurry(operation: Operation, hurry: () => void): Procedure {
    this.hurry = hurry;
    yield* this.waitFor(operation);
    this.hurry = undefined;
  }
}
