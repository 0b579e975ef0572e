// Gives each transfer of a schedule its medium: the board between ranks that share one, and otherwise messages.
// Either way a reduction takes its operands in the same order, so the bits are the same.
import type { Board } from '../board/board.js';
import type { BoardRound, Transfer } from '../board/round.js';
import {
  type Fill,
  intersect,
  OPEN,
  type Recorder,
  type Slice,
  type Step,
  type Workspace,
} from './schedule.js';

export interface Message {
  readonly slice: Slice;
  readonly peer: number;
}

/** With `right`, a reduction. Without, a copy. */
export interface LocalWork {
  readonly out: Slice;
  readonly left: Slice;
  readonly right: Slice | undefined;
}

/** A step, ready to run. Its copies are made while the messages fly, and its other local work comes last. */
export class Round {
  readonly sends: Message[] = [];
  readonly receives: Message[] = [];
  readonly copies: LocalWork[] = [];
  readonly local: LocalWork[] = [];
  hasMessages: boolean = false;
  shared: BoardRound | undefined = undefined;
  /** Those that it touches. */
  readonly slots: number[] = [];
}

export interface Schedule {
  readonly rounds: readonly Round[];
  /** Set if this is all that it does. */
  readonly lone: BoardRound | undefined;
  readonly board: Board | undefined;
  readonly slots: number;
  readonly scratchBytes: number;
  /** Every slice that it fills. */
  readonly outputs: readonly Slice[];
}

/** @param native Whether C can do its reductions. */
export function compile(recorder: Recorder, board: Board | undefined, native: boolean): Schedule {
  const { steps, workspace } = recorder;
  recorder.endStep();
  // Past all that the algorithm holds.
  workspace.take(workspace.peakBytes - workspace.take(0).offset);
  const rounds = steps.map((step) => {
    const compiler = new StepCompiler(step, workspace, board, native);
    workspace.scoped(() => compiler.run());
    return compiler.round;
  });
  const outputs = steps.flatMap(({ fills }) => fills.map(({ slice }) => slice));
  const [first] = rounds;
  const isLone = rounds.length === 1 && !first.hasMessages && first.local.length + workspace.peakBytes === 0;
  return {
    rounds,
    lone: isLone ? first.shared : undefined,
    board,
    slots: workspace.slots,
    scratchBytes: workspace.peakBytes,
    outputs,
  };
}

class StepCompiler {
  readonly round: Round = new Round();
  private readonly puts: Transfer[] = [];
  private readonly takes: Transfer[] = [];
  private readonly copies: Transfer[] = [];

  constructor(
    private readonly step: Step,
    private readonly workspace: Workspace,
    private readonly board: Board | undefined,
    private readonly native: boolean,
  ) {}

  run(): void {
    const { round, step, puts, takes, copies } = this;
    for (const { slice, peers } of step.sends) this.send(slice, peers);
    for (const fill of step.fills) this.fill(fill);
    if (puts.length + takes.length > 0) {
      const inPlace = takes.some((take) => take.operands.length > 1 && this.isSent(take.slice));
      round.shared = this.board!.compile({ puts, takes, copies, inPlace });
    } else {
      for (const { slice, operands } of copies)
        round.copies.push({ out: slice, left: operands[0] as Slice, right: undefined });
    }
    const slots = new Set(step.sends.map(({ slice }) => slice.slot));
    for (const { slice, operands } of step.fills) {
      slots.add(slice.slot);
      for (const operand of operands) if (typeof operand !== 'number') slots.add(operand.slot);
    }
    round.slots.push(...slots);
    round.hasMessages = round.sends.length + round.receives.length > 0;
  }

  private memberOf(slice: Slice, peer: number): number | undefined {
    return slice.length === OPEN ? undefined : this.board?.memberOf(peer);
  }

  private isSent(slice: Slice): boolean {
    return this.step.sends.some((send) => intersect(send.slice, slice));
  }

  private send(slice: Slice, peers: readonly number[]): void {
    const readers = [];
    for (const peer of peers) {
      const member = this.memberOf(slice, peer);
      if (member === undefined) this.round.sends.push({ slice, peer });
      else readers.push(member);
    }
    if (readers.length > 0) this.puts.push({ slice, operands: readers });
  }

  private recv(slice: Slice, peer: number): void {
    const member = this.memberOf(slice, peer);
    if (member === undefined) this.round.receives.push({ slice, peer });
    else this.takes.push({ slice, operands: [member] });
  }

  private fill(fill: Fill): void {
    const { slice, operands } = fill;
    const [first] = operands;
    if (operands.length > 1) this.reduce(fill);
    else if (typeof first === 'number') this.recv(slice, first);
    else this.copies.push(fill);
  }

  private reduce({ slice, operands }: Fill): void {
    const peers = operands.filter((operand) => typeof operand === 'number');
    const onBoard = peers.length > 0 && peers.every((peer) => this.memberOf(slice, peer) !== undefined);
    if (onBoard && this.native && !this.round.sends.some((send) => intersect(send.slice, slice))) {
      const members = operands.map((from) => (typeof from === 'number' ? this.memberOf(slice, from)! : from));
      return void this.takes.push({ slice, operands: members });
    }
    // One of the first two operands can arrive where the result belongs, which leaves less to keep in the cache.
    const vacant =
      !this.isSent(slice) && !operands.some((from) => typeof from !== 'number' && intersect(from, slice));
    let partial: Slice | undefined;
    const inputs = operands.map((operand) => {
      if (typeof operand !== 'number') return operand;
      const place = partial === undefined && vacant ? slice : this.workspace.take(slice.length);
      partial ??= place;
      this.recv(place, operand);
      return place;
    });
    for (let index = 1; index < inputs.length && slice.length !== 0; index++) {
      const out = index + 1 === inputs.length ? slice : partial!;
      this.round.local.push({ out, left: index === 1 ? inputs[0] : partial!, right: inputs[index] });
    }
  }
}
