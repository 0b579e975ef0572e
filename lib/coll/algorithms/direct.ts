// The algorithms in which each part goes straight to where it is needed: for few ranks, a board, or long parts.
import type { Recorder, Slice } from '../schedule.js';
import type { PartOf } from './ring.js';

export interface Seat {
  readonly rank: number;
  readonly size: number;
}

/** Gives the part for, or from, a rank, if there is one. */
export type Parts = (rank: number) => Slice | undefined;

/** Bounds the transfers that one rank has open. */
const PEERS_A_STEP = 16;

export type PartList = ReadonlyMap<number, Slice>;

export function listOf(parts: Parts, size: number): PartList {
  const list = new Map<number, Slice>();
  for (let rank = 0; rank < size; rank++) {
    const part = parts(rank);
    if (part !== undefined) list.set(rank, part);
  }
  return list;
}

/** By distance round the ranks, so that no rank is everyone's first. A rank's part for itself is copied. */
export function sparseExchange(
  out: Recorder,
  { rank, size }: Seat,
  outgoing: PartList,
  incoming: PartList,
): void {
  const distances = new Set([
    ...Array.from(outgoing.keys(), (dest) => (dest - rank + size) % size),
    ...Array.from(incoming.keys(), (source) => (rank - source + size) % size),
  ]);
  let step = 0;
  for (const distance of Int32Array.from(distances).sort()) {
    if (step !== (step = Math.floor(distance / PEERS_A_STEP))) out.endStep();
    const [dest, source] = [(rank + distance) % size, (rank - distance + size) % size];
    const [sent, received] = [outgoing.get(dest), incoming.get(source)];
    if (distance === 0) {
      if (sent !== undefined && received !== undefined) out.copy(sent, received);
      continue;
    }
    if (sent !== undefined) out.send(sent, dest);
    if (received !== undefined) out.recv(received, source);
  }
  out.endStep();
}

export function directExchange(out: Recorder, seat: Seat, outgoing: Parts, incoming: Parts): void {
  sparseExchange(out, seat, listOf(outgoing, seat.size), listOf(incoming, seat.size));
}

/** The parts of a call in which only `root` has one. */
export function only(root: number, slice: Slice): Parts {
  return (rank) => (rank === root ? slice : undefined);
}

export function none(): undefined {
  return undefined;
}

export function directBcast(out: Recorder, { rank, size }: Seat, root: number, data: Slice): void {
  if (rank !== root) out.recv(data, root);
  else for (let peer = 0; peer < size; peer++) if (peer !== root) out.send(data, peer);
  out.endStep();
}

/** Each rank reduces its own part, in rank order. */
export function directReduceScatter(out: Recorder, { rank, size }: Seat, partOf: PartOf, into: Slice): void {
  for (let distance = 1; distance < size; distance++) {
    const dest = (rank + distance) % size;
    out.send(partOf(dest), dest);
  }
  out.reduce(
    into,
    Array.from({ length: size }, (_, source) => (source === rank ? partOf(rank) : source)),
  );
  out.endStep();
}
