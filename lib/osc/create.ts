// Making a window: each rank makes its part, all exchange cards, and each maps its neighbours' parts.
import { constants } from 'node:buffer';
import { HawserError } from '../base/errors.js';
import type { FileKey } from '../base/file-keys.js';
import { type Caller, checkNames, refuseArgument } from '../coll/arguments.js';
import { barrier } from '../coll/calls/move.js';
import { allgatherValue } from '../coll/calls/move-values.js';
import { createBy, labelOf } from '../coll/calls/split.js';
import type { Collective } from '../coll/collective.js';
import { ELEMENT_TYPES, type ElementType } from '../coll/element.js';
import type { Family } from '../coll/family.js';
import { Group } from '../coll/group.js';
import type { Procedure, Runner } from '../coll/runner.js';
import { CALLS } from '../coll/signature.js';
import { termsOf } from '../coll/terms.js';
import { checkArrayType, viewOf } from '../comm/array-type.js';
import { checkInJob, show } from '../comm/checks.js';
import { Member } from '../comm/member.js';
import { Sharing } from '../comm/stack.js';
import { type ArrayType, nameOfArray, type TypedArray } from '../data/typed-array.js';
import { DONE } from '../pml/operation.js';
import { Part, segmentBytes } from './part.js';
import { WindowRdma } from './rdma/window-rdma.js';
import { joinSegment, makeSegment, type Segment, withdraw } from './segment.js';
import { type AtomicsBy, type Shape, WindowState } from './state.js';
import { windowsOf } from './windows.js';

/** The program's arguments. */
interface Asked {
  readonly type: ArrayType<TypedArray>;
  readonly length: number;
  readonly options: { readonly atomics?: AtomicsBy } | undefined;
}

/** What a rank tells the others. The window takes the context of the first. */
interface Card {
  readonly context: number;
  readonly length: number;
  readonly key: FileKey | undefined;
  /** Why it has no part. */
  readonly problem: string | undefined;
}

export function createWindow<T>(
  group: Group,
  family: Family,
  asked: Asked,
  make: (state: WindowState) => T,
): Collective<T> {
  checkInJob(group.stack, 'window', 'memory');
  const { type, atomics } = checkAsked({ name: 'window', stack: group.stack }, asked);
  const creation = new Creation(group, family, type, atomics, asked.length);
  const terms = termsOf(atomics === 'cpu' ? type.name : `${type.name}, atomics by the adapter`);
  const collective = createBy(group, { family, call: CALLS.window, terms }, (runner) =>
    creation.steps(runner),
  ) as Collective<unknown> as Collective<T>;
  collective.watch(() => creation.end(collective.failure === undefined));
  collective.read = () => make(creation.outcome());
  return collective;
}

function checkAsked(caller: Caller, { type, length, options }: Asked): Pick<Shape, 'type' | 'atomics'> {
  checkArrayType(caller.stack, type);
  const element = ELEMENT_TYPES.get(nameOfArray(viewOf(type, new ArrayBuffer(0)))!)!;
  if (!Number.isInteger(length) || length < 0 || length > constants.MAX_LENGTH)
    refuseArgument(
      caller,
      `length must be a whole number from 0 to ${constants.MAX_LENGTH}, not ${show(length)}`,
    );
  if (options !== undefined && (typeof options !== 'object' || options === null))
    refuseArgument(caller, `options must be an object, not ${show(options)}`);
  checkNames(caller, options, ['atomics']);
  const { atomics = 'cpu' } = options ?? {};
  if (atomics !== 'cpu' && atomics !== 'adapter')
    refuseArgument(caller, `atomics must be 'cpu' or 'adapter', not ${show(atomics)}`);
  if (atomics === 'adapter' && !element.name.startsWith('Big'))
    refuseArgument(caller, `an adapter's atomics need BigInt64Array or BigUint64Array, not ${element.name}`);
  return { type: element, atomics };
}

class Creation {
  private state: WindowState | undefined = undefined;
  /** The same on every rank, so no rank needs to be told of it. */
  private failure: HawserError | undefined = undefined;
  private readonly card: Card;
  private readonly segment: Segment | undefined;
  private readonly own: Part | undefined;
  private readonly rdma: WindowRdma | undefined;
  /** With each rank. A rank that may be restarted shares nothing, since its memory is the replay's alone. */
  private readonly sharing: readonly Sharing[];

  constructor(
    private readonly group: Group,
    private readonly family: Family,
    private readonly type: ElementType,
    private readonly atomics: AtomicsBy,
    length: number,
  ) {
    const { stack, size } = group;
    const context = family.reserveContext();
    this.sharing = Array.from({ length: size }, (_, rank) =>
      rank === group.rank || stack.replayable ? Sharing.None : stack.sharingWith(group.worldRank(rank)),
    );
    const shared = this.sharing.some((sharing) => sharing !== Sharing.None);
    const made = makeSegment(segmentBytes(size, length * type.bytes), shared);
    const problem = typeof made === 'string' ? made : undefined;
    this.segment = typeof made === 'string' ? undefined : made;
    this.card = { context, length, key: this.segment?.key, problem };
    this.own = this.segment && new Part(this.segment.memory, size, length * type.bytes, type, shared);
    if (this.own !== undefined && !stack.replayable)
      this.rdma = new WindowRdma(windowsOf(stack).rdma, group, context, this.own, atomics === 'adapter');
  }

  *steps(runner: Runner): Procedure {
    const { group } = this;
    const cards = yield* runner.include(allgatherValue(group, this.card));
    const lacking = cards?.findIndex(({ problem }) => problem !== undefined) ?? -1;
    if (cards !== undefined && lacking < 0) this.state = this.open(cards);
    // After this every rank serves the window, and has no more use for the descriptors.
    yield* this.meet(runner, cards);
    if (lacking >= 0) this.failure = this.noMemory(lacking, cards![lacking]);
  }

  end(succeeded: boolean): void {
    if (this.segment !== undefined) withdraw(this.segment);
    if (succeeded && this.failure === undefined) return;
    this.state?.close();
    this.rdma?.close();
  }

  outcome(): WindowState {
    if (this.failure !== undefined) throw this.failure;
    return this.state!;
  }

  private noMemory(rank: number, { length, problem }: Card): HawserError {
    const what = `rank ${rank} found no memory for its ${length * this.type.bytes} bytes: ${problem}`;
    return new HawserError('HAWSER_SYSTEM', `rank ${this.group.stack.rank}: window: ${what}`);
  }

  /** Readies RDMA, and waits for the others to. All learn whether any lacks the adapter's atomics. */
  private *meet(runner: Runner, cards: readonly Card[] | undefined): Procedure {
    const { group, state } = this;
    const prepared = (state && this.rdma?.prepare(state, cards!, state.shape.direct)) ?? DONE;
    yield* runner.waitFor(prepared);
    if (this.atomics === 'cpu') return void (yield* runner.include(barrier(group)));
    const problems = (yield* runner.include(allgatherValue(group, prepared.error?.message))) ?? [];
    const rank = problems.findIndex((problem) => problem !== undefined);
    if (rank < 0) return;
    const what = `rank ${rank} cannot use an adapter's atomics on ${problems[rank]}`;
    this.failure = new HawserError(
      'HAWSER_TRANSPORT_UNAVAILABLE',
      `rank ${group.stack.rank}: window: ${what}`,
    );
  }

  private open(cards: readonly Card[]): WindowState {
    const { group, type, atomics, sharing, rdma } = this;
    const { stack, size } = group;
    const parts = new Map([[group.rank, this.own!]]);
    for (const [rank, { length, key }] of cards.entries()) {
      const bytes = length * type.bytes;
      const memory =
        sharing[rank] === Sharing.None ? undefined : key && joinSegment(key, segmentBytes(size, bytes));
      if (memory !== undefined) parts.set(rank, new Part(memory, size, bytes, type, true));
    }
    const direct = new Set([...parts.keys()].filter((rank) => sharing[rank] !== Sharing.Mapping));
    const [{ context }] = cards;
    const member = new Member(stack, context, group.owner.ranks);
    const own = new Group(member, this.family, labelOf(group, CALLS.window, context, ''));
    const lengths = cards.map(({ length }) => length);
    return new WindowState(windowsOf(stack), own, { type, atomics, lengths, parts, direct, rdma });
  }
}
