import type { TypedArray } from '../data/typed-array.js';
import { FUNCTION_OP } from './ops/op.js';
import type { Reduction } from './ops/reduction.js';
import { agree } from './butterfly.js';
import type { Collective, Rounds } from './collective.js';
import { copy, copyOf } from './element.js';
import { pipelineSegment, suitsPipeline } from './pipeline.js';
import { openReduction } from './reduce.js';

export function* scan(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  op: unknown,
  exclusive: boolean,
): Rounds {
  const { rank, size } = collective;
  const reduction = openReduction(collective, data, into, op);
  yield* agree(collective);
  const prefix = exclusive ? copyOf(data, reduction.type) : into;
  if (!exclusive) copy(data, into);
  yield* (suitsPipeline(data.byteLength, size) ? pipelinedScan : doublingScan)(collective, prefix, reduction);
  if (exclusive) {
    if (rank + 1 < size) collective.send(prefix, rank + 1);
    if (rank > 0) collective.recv(into, rank - 1);
    yield;
  }
  if (reduction.op === FUNCTION_OP) yield* agree(collective);
}

function* doublingScan(collective: Collective, data: TypedArray, reduction: Reduction): Rounds {
  const { rank, size } = collective;
  const { scratch } = collective.group.family;
  const earlier = scratch.take(reduction.type, data.length);
  for (let distance = 1; distance < size; distance *= 2) {
    if (rank + distance < size) collective.send(data, rank + distance);
    if (rank >= distance) collective.recv(earlier, rank - distance);
    yield;
    if (rank >= distance && collective.sound) reduction.combine(data, earlier, data);
  }
  scratch.give(earlier);
}

/** Each round takes a segment from the rank before, and passes the last one on. */
function* pipelinedScan(collective: Collective, data: TypedArray, reduction: Reduction): Rounds {
  const { rank, size } = collective;
  const { scratch } = collective.group.family;
  const length = pipelineSegment(data.byteLength, size) / reduction.type.bytes;
  const incoming = scratch.take(reduction.type, length);
  for (let start = 0; start < data.length + length; start += length) {
    const segment = data.subarray(start, start + length);
    const earlier = incoming.subarray(0, segment.length);
    const receives = rank > 0 && segment.length > 0;
    if (start > 0 && rank + 1 < size) collective.send(data.subarray(start - length, start), rank + 1);
    if (receives) collective.recv(earlier, rank - 1);
    yield;
    if (receives && collective.sound) reduction.combine(segment, earlier, segment);
  }
  scratch.give(incoming);
}
