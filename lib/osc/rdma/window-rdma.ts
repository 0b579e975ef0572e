import type { Group } from '../../coll/group.js';
import type { Operation } from '../../pml/operation.js';
import { MessageRoute } from '../message-route.js';
import type { Operands } from '../operands.js';
import type { Part } from '../part.js';
import type { Post } from '../post.js';
import type { Route } from '../route.js';
import { Tally } from '../tally.js';
import { AdapterRoute } from './adapter-route.js';
import type { LayeredRoute } from './layered-route.js';
import { RdmaRoute } from './rdma-route.js';
import type { Rdma } from './rdma.js';

/** What a rank's card says of its part. */
export interface PartCard {
  /** Its owner knows it by this, from before the window has a context. */
  readonly context: number;
  readonly length: number;
}

/** What the routes of one window are made from. */
export interface RouteHost {
  readonly post: Post;
  readonly operands: Operands;
  /** Makes the route to a rank, by way of `layer`. */
  target(rank: number): unknown;
}

/** One window's use of RDMA: its own part's keys, and its routes to the others. Ranks are the window's. */
export class WindowRdma {
  private cards: readonly PartCard[] = [];
  private readonly preparing: Tally = new Tally();
  private readonly routes: { readonly rank: number; readonly route: LayeredRoute }[] = [];

  /**
   * Opens the part, before any rank has its card.
   * @param atomics Whether they are the adapter's.
   */
  constructor(
    private readonly rdma: Rdma,
    private readonly group: Group,
    private readonly context: number,
    { data }: Part,
    private readonly atomics: boolean,
  ) {
    rdma.responder.open(context, {
      buffer: data.buffer as ArrayBuffer,
      atomics,
      admits: (rank) => group.owner.localRank(rank) !== undefined,
      refused: (reason) => {
        if (!atomics) rdma.warnOfMessages('puts and gets to a window of this rank', reason);
      },
    });
  }

  /**
   * Connects to each target and gets its key now, since later it may be computing.
   * An error says only why the adapter's atomics cannot be had.
   */
  prepare(host: RouteHost, cards: readonly PartCard[], direct: ReadonlySet<number>): Operation {
    this.cards = cards;
    for (let rank = 0; rank < cards.length; rank++)
      if (this.atomics || (!direct.has(rank) && this.reaches(rank))) host.target(rank);
    return this.preparing.seal();
  }

  /** Gives what is to be used in place of the route to a rank. */
  layer(route: Route, { post, operands }: RouteHost, rank: number): Route {
    const { rdma, preparing } = this;
    const { context, length } = this.cards[rank];
    const peer = this.group.worldRank(rank);
    if (length === 0 || preparing.done) return route;
    if (route instanceof MessageRoute && this.reaches(rank)) {
      const link = rdma.linkTo(peer, false);
      const rdmaRoute = (route = new RdmaRoute(route, post, link, rank, context));
      this.routes.push({ rank, route: rdmaRoute });
      const prepared = rdmaRoute.prepare();
      prepared.whenDone(() => {
        if (link.resting) rdma.warnOfMessages(`puts and gets to the windows of rank ${peer}`, link.failure);
      });
      preparing.follow(prepared);
    }
    if (!this.atomics) return route;
    const adapterRoute = new AdapterRoute(route, post, operands, rdma.linkTo(peer, true), rank);
    this.routes.push({ rank, route: adapterRoute });
    preparing.follow(adapterRoute.prepare(context));
    return adapterRoute;
  }

  /** The targets whose RDMA a flush waits for. */
  awaited(): number[] {
    return [...new Set(this.routes.filter(({ route }) => route.flushing).map(({ rank }) => rank))];
  }

  /** Revokes this rank's keys. */
  close(): void {
    this.routes.length = 0;
    this.rdma.responder.revoke(this.context);
  }

  private reaches(rank: number): boolean {
    return this.rdma.reaches(this.group.worldRank(rank));
  }
}
