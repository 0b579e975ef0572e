import { nativeModule } from '../base/addon.js';

/** csrc/board/board.h describes each call. A board is its address, and a negative number an errno. */
interface NativeBoard {
  create(members: number): number;
  attach(fd: number, members: number, member: number, token: number): number;
  leave(board: number): void;
  leftUnread(board: number, member: number): number;
  detach(board: number): void;
  /** Holds the address of the round to `run`. */
  readonly running: Float64Array;
  run(): void;
  arm(round: Float64Array): void;
  disarm(board: number): void;
  nextSleeper(board: number): number;
  awaits(round: Float64Array, member: number): Awaits;
  peek(board: number, member: number, label: Float64Array): number;
  drop(board: number, member: number): void;
}

export const native: NativeBoard = nativeModule('board');

export const MAX_MEMBERS = 256;

/** Bits of what `run` gives. */
export const enum Outcome {
  Done = 1,
  Moved = 2,
  Sleepers = 4,
  Stale = 8,
  Foreign = 16,
}

export const enum Awaits {
  Nothing,
  /** The member has yet to read earlier chunks. */
  Room,
  /** It has yet to do its part of this call. */
  Member,
}
