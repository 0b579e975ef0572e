import { barrier } from '../coll/calls/move.js';
import type { Collective } from '../coll/collective.js';
import type { ElementType } from '../coll/element.js';
import type { Group } from '../coll/group.js';
import { type Call, CALLS } from '../coll/signature.js';
import type { Stack } from '../comm/stack.js';
import { DONE, failed, Operation } from '../pml/operation.js';
import type { Blocks } from './blocks.js';
import { DirectRoute } from './direct-route.js';
import { Grants } from './grants.js';
import { LoggedEpochs } from './logged-epochs.js';
import { MessageRoute } from './message-route.js';
import { Operands } from './operands.js';
import type { Part } from './part.js';
import { Post } from './post.js';
import type { WindowRdma } from './rdma/window-rdma.js';
import type { Route } from './route.js';
import { Server } from './server.js';
import { after, both } from './tally.js';
import { Claim, Target } from './target.js';

export type AtomicsBy = 'cpu' | 'adapter';

/** What the ranks have agreed on, and what this one has mapped. */
export interface Shape {
  readonly type: ElementType;
  readonly atomics: AtomicsBy;
  /** Of each rank's part, in elements. */
  readonly lengths: readonly number[];
  /** By rank, with this rank's own. */
  readonly parts: Map<number, Part>;
  /** The ranks whose parts are accessed in place. */
  readonly direct: ReadonlySet<number>;
  /** Undefined under recovery. */
  readonly rdma: WindowRdma | undefined;
}

/** What a window needs of its rank. */
export interface WindowHost {
  readonly blocks: Blocks;
  /** Gives what is called in place of a route. */
  observe(route: Route, window: WindowState, rank: number): Route;
  opened(window: WindowState): void;
  closed(window: WindowState): void;
}

/** One rank's side of a window, as an origin and as a target. */
export class WindowState {
  readonly stack: Stack;
  readonly post: Post;
  readonly grants: Grants;
  readonly operands: Operands;
  readonly own: Part;
  /** By rank, for those that have been used. */
  readonly targets: (Target | undefined)[];
  /** Whether some rank's accesses wait for this rank's progress. */
  readonly serves: boolean;
  /** Set as soon as the program has asked. */
  freed: boolean = false;
  private readonly listed: Target[] = [];
  private readonly servers: Map<number, Server> = new Map();
  private readonly logged: LoggedEpochs | undefined = undefined;
  private lastFence: Operation = DONE;

  /** @param group The window's own, so that its fences need not keep their order with other collectives. */
  constructor(
    private readonly host: WindowHost,
    readonly group: Group,
    readonly shape: Shape,
  ) {
    const { stack, owner, label, rank, size } = group;
    this.stack = stack;
    this.post = new Post(owner, label);
    this.grants = new Grants(this.post);
    this.operands = new Operands(shape.type);
    this.own = shape.parts.get(rank)!;
    for (const neighbour of shape.direct) if (neighbour !== rank) shape.parts.get(neighbour)!.becomeGuest();
    this.targets = new Array(size).fill(undefined);
    this.serves = shape.direct.size < size;
    if (stack.replayable)
      this.logged = new LoggedEpochs(group, this.post, host.blocks, this.operands, this.own);
    else this.post.open((origin) => this.serverFor(origin).run());
    host.opened(this);
  }

  get inEpoch(): boolean {
    return this.used().some(({ inEpoch }) => inEpoch);
  }

  used(): Target[] {
    return this.targets.filter((target) => target !== undefined);
  }

  target(rank: number): Target {
    const route = (): Route => this.host.observe(this.routeTo(rank), this, rank);
    return (this.targets[rank] ??= new Target(rank, this.shape.lengths[rank], route()));
  }

  touch(target: Target): void {
    target.dirty = true;
    if (target.listed) return;
    target.listed = true;
    this.listed.push(target);
  }

  flushAll(): Operation {
    const { listed } = this;
    let all = DONE;
    let kept = 0;
    for (let index = 0; index < listed.length; index++) {
      const target = listed[index];
      const flushed = target.flush();
      // A later flush must wait for it too.
      if ((target.listed = !flushed.done)) listed[kept++] = target;
      all = both(all, flushed);
    }
    while (listed.length > kept) listed.pop();
    return all;
  }

  fence(call: Call = CALLS.fence): Operation {
    const flushed = this.flushAll();
    if (this.logged !== undefined) return this.run(this.logged.end(call));
    // The other ranks wait for this one even if its flush has failed.
    const meet = (): Operation => this.run(barrier(this.group, call));
    const previous = this.lastFence;
    return (this.lastFence = after(previous.done ? flushed : both(flushed, previous), meet));
  }

  free(): Operation {
    this.freed = true;
    return this.fence(CALLS.free);
  }

  /** No rank will access it again. */
  close(): void {
    for (const { route } of this.used()) route.close();
    this.freed = this.group.owner.freed = true;
    this.group.close();
    this.shape.rdma?.close();
    if (this.logged === undefined) this.post.close();
    // The program may keep the window for the sake of `local`.
    this.targets.fill(undefined);
    this.listed.length = 0;
    this.servers.clear();
    this.shape.parts.clear();
    this.host.closed(this);
  }

  /** This rank is finalizing. */
  leave(): void {
    const { grants, own, shape } = this;
    const { rank: self } = this.group;
    own.markLeft();
    grants.break(self, own.lock, self);
    for (const { rank, route, claim } of this.used()) {
      if (claim === Claim.Awaited) route.unlock();
      // A target that is reached by messages does this itself, on the goodbye.
      else if (claim === Claim.Held && shape.direct.has(rank))
        grants.evict(rank, shape.parts.get(rank)!.lock, self);
      route.close();
    }
  }

  /** A member has left, or is out of reach. */
  gone(rank: number, reason: Error): void {
    for (const target of this.shape.direct)
      this.grants.evict(target, this.shape.parts.get(target)!.lock, rank);
    this.grants.cancel(rank, reason);
  }

  private routeTo(rank: number): Route {
    const { post, grants, operands, shape, logged } = this;
    if (logged !== undefined) return logged.routeTo(rank);
    const route = shape.direct.has(rank)
      ? new DirectRoute(post, grants, operands, this.host.blocks, rank, shape.parts.get(rank)!, this.own)
      : new MessageRoute(post, grants, operands, this.host.blocks, rank);
    return shape.rdma!.layer(route, this, rank);
  }

  private serverFor(origin: number): Server {
    let server = this.servers.get(origin);
    if (server === undefined)
      this.servers.set(
        origin,
        (server = new Server(this.post, this.grants, this.host.blocks, this.own, origin)),
      );
    return server;
  }

  private run(collective: Collective): Operation {
    this.group.submit(collective);
    if (collective.done) return this.conclude(collective);
    const concluded = new Operation();
    collective.watch(() => concluded.complete(this.conclude(collective).error));
    return concluded;
  }

  // After a failure some rank may still be accessing this one, which must go on serving it.
  private conclude({ failure, plan }: Collective): Operation {
    if (failure !== undefined) return failed(failure.thrown as Error);
    if (plan.call === CALLS.free) this.close();
    return DONE;
  }
}
