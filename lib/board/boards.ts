import { randomInt } from 'node:crypto';
import { closeSync } from 'node:fs';
import { type FileKey, keyOfFile, openByKey } from '../base/file-keys.js';
import { Board } from './board.js';
import { native } from './native.js';

/** Communicators beyond this many use messages until one is freed, so memory is bounded however many a program makes. */
const MAX_BOARDS = 16;
/** A microsecond or two, after which the engine takes over the wait. */
const SPINS = 64;

/** How another process finds a board. */
export interface BoardKey extends FileKey {
  readonly token: number;
}

/** A collective whose round is stuck on its board. */
export interface Waiter {
  /** Moves what it can, and says whether anything happened. */
  pollBoard(): boolean;
  /** Asks to be woken. False if something can move already. */
  armBoard(): boolean;
  disarmBoard(): void;
}

/** One rank's boards. The engine polls them as it does a transport. */
export class Boards {
  /** Whether there is a waiter. */
  active: boolean = false;

  private readonly attached: Set<Board> = new Set();
  private readonly waiters: Waiter[] = [];

  /** @param offeredBy Whether a rank of the world has boards too. */
  constructor(
    private readonly cpu: { readonly cpuIsFree: boolean },
    readonly offeredBy: (rank: number) => boolean,
  ) {}

  /** How long a round spins in C. */
  get spins(): number {
    return this.cpu.cpuIsFree ? SPINS : 0;
  }

  /** Makes a board as its first member. The key is good until `retract`. Undefined if there is no room for one. */
  create(ranks: readonly number[]): { board: Board; key: BoardKey } | undefined {
    const fd = this.attached.size < MAX_BOARDS ? native.create(ranks.length) : -1;
    if (fd < 0) return undefined;
    const key = { ...keyOfFile(fd), token: randomInt(2 ** 47) };
    const board = this.attach(fd, ranks, 0, key.token);
    if (board !== undefined) return { board, key };
    this.retract(key);
    return undefined;
  }

  retract({ fd }: BoardKey): void {
    closeSync(fd);
  }

  /** Undefined if there is no room, or this process cannot reach the maker's memory. */
  join(key: BoardKey, ranks: readonly number[], member: number): Board | undefined {
    const own = this.attached.size < MAX_BOARDS ? openByKey(key) : undefined;
    if (own === undefined) return undefined;
    const board = this.attach(own, ranks, member, key.token);
    closeSync(own);
    return board;
  }

  detach(board: Board): void {
    if (this.attached.delete(board)) native.detach(board.address);
  }

  add(waiter: Waiter): void {
    this.waiters.push(waiter);
    this.active = true;
  }

  remove(waiter: Waiter): void {
    const { waiters } = this;
    const last = waiters.pop()!;
    if (last !== waiter) waiters[waiters.indexOf(waiter)] = last;
    this.active = waiters.length > 0;
  }

  poll(): number {
    const { waiters } = this;
    let events = 0;
    // A waiter may remove itself or others, and one that is passed over is polled next time.
    for (let index = 0; index < waiters.length; index++) if (waiters[index].pollBoard()) events++;
    return events;
  }

  arm(): boolean {
    return this.waiters.every((waiter) => waiter.armBoard());
  }

  disarm(): void {
    for (const waiter of this.waiters) waiter.disarmBoard();
  }

  private attach(fd: number, ranks: readonly number[], member: number, token: number): Board | undefined {
    const address = native.attach(fd, ranks.length, member, token);
    if (address < 0) return undefined;
    const board = new Board(address, ranks);
    this.attached.add(board);
    return board;
  }
}
