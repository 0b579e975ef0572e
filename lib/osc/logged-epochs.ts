// Under recovery a fence is one collective that carries the epoch's accesses, so they are logged as its messages.
import { exchangeValue } from '../coll/calls/move-values.js';
import { Collective } from '../coll/collective.js';
import type { Group } from '../coll/group.js';
import { Plan } from '../coll/plan.js';
import type { Procedure, Runner } from '../coll/runner.js';
import type { Call } from '../coll/signature.js';
import { NO_DATA } from '../data/convertor.js';
import type { Batch } from './batch-writer.js';
import type { Block, Blocks } from './blocks.js';
import { FencedRoute } from './fenced-route.js';
import type { Operands } from './operands.js';
import type { Part } from './part.js';
import type { Post } from './post.js';
import { RecordReader, Stop } from './records.js';
import type { Route } from './route.js';

/** By rank: batches, or the replies to those that have gets. */
type Parcels = Map<number, Uint8Array[]>;

function bytesOf({ bytes, length }: Block): Uint8Array {
  return bytes.subarray(0, length);
}

export class LoggedEpochs {
  /** By target. */
  private batches: Map<number, Batch[]> = new Map();

  constructor(
    private readonly group: Group,
    private readonly post: Post,
    private readonly blocks: Blocks,
    private readonly operands: Operands,
    private readonly part: Part,
  ) {}

  routeTo(target: number): Route {
    return new FencedRoute(this.blocks, (batch) => {
      if (!this.batches.has(target)) this.batches.set(target, []);
      this.batches.get(target)!.push(batch);
    });
  }

  /** The call that ends this epoch, once its routes have been flushed. */
  end(call: Call): Collective {
    const { group, batches } = this;
    const collective = new Collective(group, new Plan(call, {}), [NO_DATA, NO_DATA, NO_DATA], undefined);
    this.batches = new Map();
    collective.script = (runner) => this.exchange(runner, batches);
    collective.watch(() => batches.forEach((list) => list.forEach(({ block }) => this.blocks.give(block))));
    return collective;
  }

  private *exchange(runner: Runner, batches: ReadonlyMap<number, Batch[]>): Procedure {
    const { group, post, operands } = this;
    const outgoing: Parcels = new Map();
    for (const [target, list] of batches)
      outgoing.set(
        target,
        list.map(({ block }) => bytesOf(block)),
      );
    const incoming = yield* runner.include(exchangeValue(group, outgoing));
    const replies: Parcels = new Map();
    // They are in rank order.
    for (const [origin, list] of incoming ?? []) {
      const found = list.flatMap((batch) => this.apply(origin, batch));
      if (found.length > 0) replies.set(origin, found);
    }
    let lost: number | undefined;
    for (const [target, found] of (yield* runner.include(exchangeValue(group, replies))) ?? []) {
      const asking = batches.get(target)!.filter(({ replyBytes }) => replyBytes > 0);
      for (const [index, batch] of asking.entries())
        if (!batch.deliver(found[index], operands)) lost = target;
    }
    if (lost !== undefined) throw post.detached(lost);
  }

  /** Gives its reply, if it has one. */
  private apply(origin: number, bytes: Uint8Array): Uint8Array[] {
    const { blocks } = this;
    const reader = new RecordReader(this.part, blocks);
    const batch = blocks.take(bytes.length);
    batch.bytes.set(bytes);
    const stop = reader.run(batch);
    blocks.give(batch);
    if (stop !== Stop.End)
      throw this.post.error('HAWSER_INVALID_STATE', `the accesses of rank ${origin} made no sense`);
    const reply = reader.takeReply();
    if (reply === undefined) return [];
    const found = bytesOf(reply).slice();
    blocks.give(reply);
    return [found];
  }
}
