// What an algorithm says: steps of sends, receives and reductions over the slots of a call. Peers are the communicator's ranks.
import { asSize } from '../base/bytes.js';
import type { Slice } from '../board/round.js';

export type { Slice };

/** A call's buffers, by number. Any after these are the call's own. */
export const enum Slot {
  Data,
  Into,
  Scratch,
  FirstPart,
}

/** The length of a slice that is a whole slot, such as a value, which only its sender can measure. A receive replaces the slot. */
export const OPEN = -1;

/** A peer's contribution, or a slice. */
export type Operand = number | Slice;

export interface Send {
  readonly slice: Slice;
  readonly peers: number[];
}

/** Fills a slice with its operands, reduced from the left. With one operand it is a receive, or a copy. */
export interface Fill {
  readonly slice: Slice;
  readonly operands: readonly Operand[];
}

/** Its parts run at once. Only a reduction may write what the step reads, and then byte for byte. */
export interface Step {
  readonly sends: Send[];
  readonly fills: Fill[];
}

export function sliceOf(slot: number, length: number, offset: number = 0): Slice {
  return { slot, offset: asSize(offset), length: asSize(length) };
}

/** From `start` to `end` of a slice, or as much of that as it has. */
export function cut({ slot, offset, length }: Slice, start: number, end: number): Slice {
  const from = Math.min(start, length);
  return sliceOf(slot, Math.min(end, length) - from, offset + from);
}

export function intersect(a: Slice, b: Slice): boolean {
  if (a.slot !== b.slot) return false;
  return a.length === OPEN || (a.offset < b.offset + b.length && b.offset < a.offset + a.length);
}

function same(a: Slice, b: Slice): boolean {
  return a.slot === b.slot && a.offset === b.offset && a.length === b.length;
}

const SCRATCH_ALIGNMENT = 64;

/** Room in the scratch slot, and new slots for open slices. */
export class Workspace {
  /** The most that has been in use. */
  peakBytes: number = 0;
  private usedBytes: number = 0;

  constructor(public slots: number) {}

  take(length: number): Slice {
    if (length === OPEN) return sliceOf(this.slots++, OPEN);
    const offset = this.usedBytes;
    this.usedBytes += Math.ceil(length / SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
    this.peakBytes = Math.max(this.peakBytes, this.usedBytes);
    return sliceOf(Slot.Scratch, length, offset);
  }

  /** What `work` takes is free again afterwards. */
  scoped(work: () => void): void {
    const { usedBytes } = this;
    work();
    this.usedBytes = usedBytes;
  }
}

/** Takes down one rank's steps. */
export class Recorder {
  readonly steps: Step[] = [];
  readonly workspace: Workspace;
  private step: Step = { sends: [], fills: [] };

  /** @param slots How many the call fills in itself. */
  constructor(slots: number) {
    this.workspace = new Workspace(Math.max(slots, Slot.FirstPart));
  }

  send(slice: Slice, peer: number): void {
    const last = this.step.sends.at(-1);
    if (last !== undefined && same(last.slice, slice) && !last.peers.includes(peer)) last.peers.push(peer);
    else this.step.sends.push({ slice, peers: [peer] });
  }

  recv(slice: Slice, peer: number): void {
    this.reduce(slice, [peer]);
  }

  copy(from: Slice, to: Slice): void {
    this.reduce(to, [from]);
  }

  reduce(slice: Slice, operands: readonly Operand[]): void {
    const [first] = operands;
    const idle =
      operands.length === 1 && typeof first !== 'number' && (same(first, slice) || slice.length === 0);
    if (!idle) this.step.fills.push({ slice, operands });
  }

  /** What follows starts once all before it is done. */
  endStep(): void {
    if (this.step.sends.length + this.step.fills.length === 0) return;
    this.steps.push(this.step);
    this.step = { sends: [], fills: [] };
  }

  /** Records `work` for each piece of a long range, whose scratch the next piece may use again. */
  inPieces(length: number, pieceBytes: number, work: (start: number, end: number) => void): void {
    let start = 0;
    do this.workspace.scoped(() => work(start, start + pieceBytes));
    while ((start += pieceBytes) < length);
  }
}
