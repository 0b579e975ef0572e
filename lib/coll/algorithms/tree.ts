// The algorithms for short data. Each follows a route, so only one rank of a host talks to other hosts.
import type { Operand, Recorder, Slice } from '../schedule.js';
import type { Meeting, Places, Route } from '../topology.js';

function operandsOf(meeting: Meeting, rank: number, partial: Slice): Operand[] {
  return meeting.map((branch) => (branch.rank === rank ? partial : branch.rank));
}

function sendToOthers(out: Recorder, meeting: Meeting, rank: number, slice: Slice): void {
  for (const branch of meeting) if (branch.rank !== rank) out.send(slice, branch.rank);
}

/** Reduces this rank's subtree and hands that to its parent. Gives where it lies: in `data` at a leaf, else in `into`. */
export function reduceUp(out: Recorder, route: Route, rank: number, data: Slice, into: Slice): Slice {
  let partial = data;
  for (const meeting of route.gathers) {
    out.reduce(into, operandsOf(meeting, rank, partial));
    out.endStep();
    partial = into;
  }
  if (route.parent !== undefined) out.send(partial, route.parent);
  out.endStep();
  return partial;
}

export function treeBcast(out: Recorder, route: Route, rank: number, data: Slice): void {
  if (route.parent !== undefined) out.recv(data, route.parent);
  out.endStep();
  // The furthest children have the most to do.
  for (const meeting of route.gathers.toReversed()) sendToOthers(out, meeting, rank, data);
  out.endStep();
}

/** Only the root has `into`. */
export function treeReduce(
  out: Recorder,
  route: Route,
  rank: number,
  data: Slice,
  into: Slice | undefined,
): void {
  const work = into ?? (route.gathers.length > 0 ? out.workspace.take(data.length) : data);
  const partial = reduceUp(out, route, rank, data, work);
  if (into !== undefined) out.copy(partial, into);
  out.endStep();
}

/** Recursive doubling. Partners combine the same operands in the same order, so their bits agree. */
export function treeAllreduce(out: Recorder, route: Route, rank: number, data: Slice, into: Slice): void {
  let partial = reduceUp(out, route, rank, data, into);
  for (const meeting of route.exchanges) {
    sendToOthers(out, meeting, rank, partial);
    out.reduce(into, operandsOf(meeting, rank, partial));
    out.endStep();
    partial = into;
  }
  if (route.parent === undefined) out.copy(partial, into);
  treeBcast(out, route, rank, into);
}

/** Gives the slice that holds the parts of some places, which lie end to end. */
export type RangeOf = (places: Places) => Slice;

function receiveFromOthers(out: Recorder, meeting: Meeting, rank: number, rangeOf: RangeOf): void {
  for (const branch of meeting) if (branch.rank !== rank) out.recv(rangeOf(branch), branch.rank);
}

/** This rank's own part is in place already. */
export function treeAllgather(
  out: Recorder,
  route: Route,
  rank: number,
  rangeOf: RangeOf,
  size: number,
): void {
  for (const meeting of route.gathers) receiveFromOthers(out, meeting, rank, rangeOf);
  out.endStep();
  if (route.parent !== undefined) out.send(rangeOf(route.own), route.parent);
  out.endStep();
  for (const meeting of route.exchanges) {
    sendToOthers(out, meeting, rank, rangeOf(meeting.find((branch) => branch.rank === rank)!));
    receiveFromOthers(out, meeting, rank, rangeOf);
    out.endStep();
  }
  treeBcast(out, route, rank, rangeOf({ start: 0, end: size }));
}

export function treeScatter(out: Recorder, route: Route, rank: number, rangeOf: RangeOf): void {
  if (route.parent !== undefined) out.recv(rangeOf(route.own), route.parent);
  out.endStep();
  for (const branch of route.gathers.toReversed().flat())
    if (branch.rank !== rank) out.send(rangeOf(branch), branch.rank);
  out.endStep();
}
