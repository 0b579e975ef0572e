// Rings and pipelines, for long data on many ranks. They follow the line, so each byte enters and leaves a host once.
import { cut, type Recorder, type Slice } from '../schedule.js';
import type { Topology } from '../topology.js';

export type PartOf = (rank: number) => Slice;

/** Leaves the reduction of every rank's `partOf(rank)` in `into`. The operator must commute. */
export function ringReduceScatter(out: Recorder, ring: Topology, partOf: PartOf, into: Slice): void {
  const size = ring.line.length;
  const longest = ring.line.reduce((most, rank) => Math.max(most, partOf(rank).length), 0);
  const turns = Array.from({ length: Math.min(2, size - 2) }, () => out.workspace.take(longest));
  let partial = partOf(ring.at(ring.place - 1));
  for (let round = 1; round < size; round++) {
    const mine = partOf(ring.at(ring.place - 1 - round));
    out.send(partial, ring.at(ring.place + 1));
    partial = round === size - 1 ? into : cut(turns[round % turns.length], 0, mine.length);
    out.reduce(partial, [ring.at(ring.place - 1), mine]);
    out.endStep();
  }
}

/** Fills in the other ranks' parts. One that `partOf` does not give is passed over. */
export function ringAllgather(
  out: Recorder,
  ring: Topology,
  partOf: (rank: number) => Slice | undefined,
): void {
  for (let round = 1; round < ring.line.length; round++) {
    const [outgoing, incoming] = [
      partOf(ring.at(ring.place + 1 - round)),
      partOf(ring.at(ring.place - round)),
    ];
    if (outgoing !== undefined) out.send(outgoing, ring.at(ring.place + 1));
    if (incoming !== undefined) out.recv(incoming, ring.at(ring.place - 1));
    out.endStep();
  }
}

/** Each step takes a piece from the rank before, and passes the last one on. */
export function pipelineBcast(
  out: Recorder,
  chain: Topology,
  root: number,
  data: Slice,
  pieceBytes: number,
): void {
  const next = chain.at(chain.place + 1);
  out.inPieces(data.length, pieceBytes, (start, end) => {
    if (chain.at(chain.place) !== root) out.recv(cut(data, start, end), chain.at(chain.place - 1));
    out.endStep();
    if (next !== root) out.send(cut(data, start, end), next);
  });
  out.endStep();
}
