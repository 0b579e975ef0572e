import { viewsOf } from '../base/bytes.js';
import { refuse } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import type { Parking } from '../engine/engine.js';
import { Blocks } from './blocks.js';
import { SHORT_BYTES } from './operands.js';
import type { Part } from './part.js';
import { Rdma } from './rdma/rdma.js';
import type { Route } from './route.js';
import type { WindowHost, WindowState } from './state.js';

/** Each window's context, and the bytes of this rank's part. */
export type SavedWindows = readonly (readonly [context: number, pieces: readonly Uint8Array[]])[];

const PIECE_BYTES = 2 ** 30;
const registries: WeakMap<Stack, Windows> = new WeakMap();

function piecesOf({ own: { data } }: WindowState): Uint8Array[] {
  return viewsOf(data.buffer!, 0, data.length, PIECE_BYTES);
}

/** The windows of one rank. */
export class Windows implements WindowHost, Parking {
  readonly blocks: Blocks = new Blocks();
  readonly open: Set<WindowState> = new Set();
  observe: WindowHost['observe'] = (route: Route) => route;
  private madeRdma: Rdma | undefined = undefined;
  /** This rank's parts that neighbours update faster while it waits. */
  private parkable: Part[] = [];

  constructor(private readonly stack: Stack) {
    if (!stack.replayable) stack.tap.onGone = (peer) => this.gone(peer);
  }

  get rdma(): Rdma {
    return (this.madeRdma ??= new Rdma(this.stack));
  }

  opened(window: WindowState): void {
    const { own, shape } = window;
    this.open.add(window);
    if (shape.direct.size > 1 && !own.type.isFloat && own.bytes > SHORT_BYTES) this.parkable.push(own);
  }

  closed(window: WindowState): void {
    this.open.delete(window);
    // The program may go on to use Atomics on `local`.
    window.own.unpark();
    this.parkable = this.parkable.filter((part) => part !== window.own);
  }

  park(): void {
    for (const part of this.parkable) part.park();
  }

  unpark(): void {
    for (const part of this.parkable) part.unpark();
  }

  /** The rank is finalizing, and has read all that has arrived. */
  leave(): void {
    this.madeRdma?.close();
    for (const window of this.open) window.leave();
  }

  /** A checkpoint holds no access that is under way, and no lock. */
  checkBetweenEpochs(call: string): void {
    const label = [...this.open].find(({ inEpoch }) => inEpoch)?.group.label;
    if (label === undefined) return;
    const cure = this.stack.replayable ? 'fence it first' : 'flush or fence it, and unlock it, first';
    refuse(
      this.stack,
      'HAWSER_INVALID_STATE',
      `${call} is refused in the middle of an epoch of ${label}: ${cure}`,
    );
  }

  /** The bytes are the windows' own, not copies. */
  save(): SavedWindows {
    return Array.from(this.open, (window) => [window.group.context, piecesOf(window)]);
  }

  load(saved: SavedWindows): void {
    const byContext = new Map(saved);
    for (const window of this.open) {
      const pieces = byContext.get(window.group.context);
      if (pieces !== undefined) piecesOf(window).forEach((piece, index) => piece.set(pieces[index]));
    }
  }

  private gone(peer: number): void {
    this.madeRdma?.gone(peer, this.stack.tap.whyGone(peer)!);
    for (const window of this.open) {
      const rank: number | undefined = window.group.owner.localRank(peer);
      if (rank !== undefined) window.gone(rank, this.stack.tap.whyGone(peer)!);
    }
  }
}

export function windowsOf(stack: Stack): Windows {
  let windows = registries.get(stack);
  if (windows === undefined) registries.set(stack, (windows = new Windows(stack)));
  return windows;
}
