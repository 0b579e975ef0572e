// The form of alltoall that takes a part of any length or layout for each rank.
import { show } from '../../comm/checks.js';
import { type Convertor, duplicate, NO_DATA } from '../../data/convertor.js';
import { memoryOf, overlap } from '../../data/overlap.js';
import { bindData, type Caller, refuseArgument, refuseBuffer, writable } from '../arguments.js';
import { Collective } from '../collective.js';
import type { Group } from '../group.js';
import { NO_ROOT, Plan } from '../plan.js';
import { sliceOf, Slot } from '../schedule.js';
import { CALLS } from '../signature.js';
import { BYTES } from '../terms.js';
import { planTraffic } from './parts.js';

function bindList(caller: Caller, role: string, list: unknown, size: number): Convertor[] {
  if (!Array.isArray(list) || list.length !== size)
    refuseArgument(
      caller,
      `${role} must be an array with a part for each of ${size} ranks, not ${show(list)}`,
    );
  const parts = [];
  for (let rank = 0; rank < size; rank++) {
    const part = list[rank];
    parts.push(
      part === undefined || part === null ? NO_DATA : bindData(caller.stack, `a part of ${role}`, part),
    );
  }
  return parts;
}

function byMemory(receives: readonly Convertor[]): Map<unknown, Convertor[]> {
  const groups = new Map<unknown, Convertor[]>();
  for (const part of receives) {
    if (part.length === 0) continue;
    const known = groups.get(memoryOf(part));
    if (known === undefined) groups.set(memoryOf(part), [part]);
    else known.push(part);
  }
  return groups;
}

/** Sections may interleave, so only runs are compared. */
function checkApart(caller: Caller, receives: readonly Convertor[], neighbours: readonly Convertor[]): void {
  const runs = neighbours.filter(({ scatter }) => scatter === undefined).sort((a, b) => a.start - b.start);
  for (let index = 1; index < runs.length; index++) {
    if (!overlap(runs[index - 1], runs[index])) continue;
    const ranks = [receives.indexOf(runs[index - 1]), receives.lastIndexOf(runs[index])];
    refuseBuffer(caller, `the receives from ranks ${ranks.join(' and ')} overlap`);
  }
}

export function alltoallLists(
  group: Group,
  sendList: unknown[],
  receiveList: unknown,
  layouts: unknown,
): Collective<void> {
  const { stack, size } = group;
  const caller = { name: 'alltoall', stack };
  if (layouts !== undefined) refuseArgument(caller, 'a list of parts takes no layouts');
  const sends = bindList(caller, 'sends', sendList, size);
  const receives = bindList(caller, 'receives', receiveList, size);
  for (const part of receives) writable(stack, 'a part of receives', part);
  const memories = byMemory(receives);
  for (const neighbours of memories.values())
    if (neighbours.length > 1) checkApart(caller, receives, neighbours);
  const slots = [NO_DATA, NO_DATA, NO_DATA];
  for (const part of sends) {
    const overwritten = memories.get(memoryOf(part))?.some((other) => overlap(part, other));
    slots.push(overwritten ? duplicate(part) : part);
  }
  for (const part of receives) slots.push(part);
  const lengths = slots.map(({ length }) => length);
  const plan = group.plans.find(CALLS.alltoall, '', 0, 0, '', NO_ROOT, lengths) ?? planLists(group, lengths);
  return new Collective(group, plan, slots, undefined);
}

function planLists(group: Group, lengths: readonly number[]): Plan {
  const { rank, size } = group;
  const partsFrom = (first: number) => (peer: number) => sliceOf(first + peer, lengths[first + peer]);
  const [outgoing, incoming] = [partsFrom(Slot.FirstPart), partsFrom(Slot.FirstPart + size)];
  const plan = new Plan(CALLS.alltoall, { terms: BYTES });
  plan.checkOwnPart(rank, outgoing(rank).length, incoming(rank).length);
  planTraffic(plan, group, { outgoing, incoming, slots: lengths.length, open: false, way: 'around' });
  return group.plans.add(plan, '', 0, 0, '', NO_ROOT, lengths);
}
