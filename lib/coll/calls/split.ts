// Agreeing on the members and the context of a new communicator. It takes the context that its first rank reserved.
import { show } from '../../comm/checks.js';
import { convertorOf, NO_DATA } from '../../data/convertor.js';
import * as algorithms from '../algorithms/choose.js';
import { refuseArgument } from '../arguments.js';
import { Collective } from '../collective.js';
import type { Family } from '../family.js';
import type { Group } from '../group.js';
import { NO_ROOT, Plan } from '../plan.js';
import type { Procedure, Runner } from '../runner.js';
import { sliceOf, Slot } from '../schedule.js';
import type { Call } from '../signature.js';
import type { Terms } from '../terms.js';
import { allreduce } from './reduce.js';

export interface Membership {
  readonly context: number;
  /** In the world, or undefined if they are the world's, in order. */
  readonly ranks: readonly number[] | undefined;
  readonly label: string;
}

/** A call that makes communicators. */
export interface Creation<T> {
  readonly family: Family;
  readonly call: Call;
  readonly terms?: Terms;
  make(membership: Membership): T;
}

/** Such as "split 4 (color 1) of world". The number tells apart communicators made the same way. */
export function labelOf(group: Group, { name }: Call, context: number, detail: string): string {
  return `${name} ${context / 2}${detail} of ${group.label.split(' of ', 1)[0]}`;
}

export function createBy<T>(
  group: Group,
  { family, call, terms }: Omit<Creation<unknown>, 'make'>,
  procedure: (runner: Runner) => Procedure<T>,
): Collective<T> {
  const plan = new Plan(call, { terms, root: NO_ROOT });

  const collective = new Collective<T>(group, plan, [NO_DATA, NO_DATA, NO_DATA], undefined);
  collective.script = procedure;
  family.noteCreation(collective);
  return collective;
}

export function duplicate<T>(group: Group, creation: Creation<T>): Collective<T> {
  const reserved = creation.family.reserveContext();
  const offer = Int32Array.of(group.rank === 0 ? reserved : 0);
  const { plan, slots, reduction } = allreduce(group, offer, offer, 'max');
  return createBy(group, creation, function* (runner) {
    yield runner.load(group.scheduleOf(plan), slots, reduction);
    if (!runner.sound) return undefined as T;
    const [context] = offer;
    return creation.make({
      context,
      ranks: group.owner.ranks,
      label: labelOf(group, creation.call, context, ''),
    });
  });
}

/** A rank's colour, key and context. */
const FIELDS = 3;
const ROW_BYTES = FIELDS * Float64Array.BYTES_PER_ELEMENT;

export function splitBy<T>(
  group: Group,
  creation: Creation<T>,
  color: number | undefined,
  key: number,
): Collective<T | undefined> {
  const caller = { name: creation.call.name, stack: group.stack };
  if (color !== undefined && !Number.isSafeInteger(color))
    refuseArgument(caller, `color must be an integer or undefined, not ${show(color)}`);
  if (typeof key !== 'number' || Number.isNaN(key))
    refuseArgument(caller, `key must be a number, not ${show(key)}`);
  const table = new Float64Array(group.size * FIELDS);
  table.set([color ?? NaN, key, creation.family.reserveContext()], group.rank * FIELDS);
  const rowOf = (rank: number): ReturnType<typeof sliceOf> => sliceOf(Slot.Into, ROW_BYTES, rank * ROW_BYTES);
  return createBy(group, creation, function* (runner) {
    const schedule = group.schedule('split', {
      record: (out) =>
        algorithms.allgather(out, group, rowOf(group.rank), sliceOf(Slot.Into, table.byteLength), rowOf),
    });
    yield runner.load(schedule, [NO_DATA, convertorOf(table), NO_DATA], undefined);
    if (color === undefined || !runner.sound) return undefined;
    const members = Array.from({ length: group.size }, (_, rank) => rank)
      .filter((rank) => table[rank * FIELDS] === color)
      .sort((a, b) => table[a * FIELDS + 1] - table[b * FIELDS + 1] || a - b);
    const context = table[members[0] * FIELDS + 2] | 0;
    const ranks = members.map((rank) => group.worldRank(rank));
    return creation.make({
      context,
      ranks,
      label: labelOf(group, creation.call, context, ` (color ${color})`),
    });
  });
}
