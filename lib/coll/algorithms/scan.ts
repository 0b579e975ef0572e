// Prefix reductions. `into` may be `data` only in the inclusive form.
import { cut, type Operand, type Recorder, type Slice } from '../schedule.js';
import type { Seat } from './direct.js';

export interface Prefix {
  readonly data: Slice;
  readonly into: Slice;
  readonly exclusive: boolean;
}

/** Each rank hears from all before it, and reduces from the left. */
export function directScan(out: Recorder, { rank, size }: Seat, { data, into, exclusive }: Prefix): void {
  for (let peer = rank + 1; peer < size; peer++) out.send(data, peer);
  const operands: Operand[] = Array.from({ length: rank }, (_, peer) => peer);
  if (!exclusive) operands.push(data);
  if (operands.length > 0) out.reduce(into, operands);
  out.endStep();
}

/** Reduces from the left too. Each step takes a piece from the rank before, and passes the last one on. */
export function pipelineScan(out: Recorder, { rank, size }: Seat, whole: Prefix, pieceBytes: number): void {
  const passes = rank + 1 < size;
  const spare = out.workspace.take(whole.exclusive ? pieceBytes : 0);
  out.inPieces(whole.data.length, pieceBytes, (start, end) => {
    const [data, into] = [cut(whole.data, start, end), cut(whole.into, start, end)];
    let prefix = rank === 0 ? data : into;
    if (!whole.exclusive) out.reduce(into, rank === 0 ? [data] : [rank - 1, data]);
    else if (rank > 0) out.recv(into, rank - 1);
    out.endStep();
    if (whole.exclusive && rank > 0 && passes) {
      prefix = cut(spare, 0, data.length);
      out.reduce(prefix, [into, data]);
      out.endStep();
    }
    if (passes) out.send(prefix, rank + 1);
  });
  out.endStep();
}

/** Recursive doubling, and for the exclusive form a shift by one rank. */
export function doublingScan(out: Recorder, { rank, size }: Seat, { data, into, exclusive }: Prefix): void {
  const work = exclusive ? out.workspace.take(data.length) : into;
  let prefix = data;
  for (let distance = 1; distance < size; distance *= 2) {
    if (rank + distance < size) out.send(prefix, rank + distance);
    if (rank >= distance) {
      out.reduce(work, [rank - distance, prefix]);
      prefix = work;
    }
    out.endStep();
  }
  if (!exclusive) out.copy(prefix, into);
  if (exclusive && rank + 1 < size) out.send(prefix, rank + 1);
  if (exclusive && rank > 0) out.recv(into, rank - 1);
  out.endStep();
}
