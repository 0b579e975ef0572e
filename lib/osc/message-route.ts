import { type Convertor, NO_DATA } from '../data/convertor.js';
import type { Serviced } from '../pml/core.js';
import { failed, type Operation } from '../pml/operation.js';
import { SendMode } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import { type Batch, type BatchSink, BatchWriter } from './batch-writer.js';
import type { Block, Blocks } from './blocks.js';
import type { Grants } from './grants.js';
import type { Operands } from './operands.js';
import { type Post, Tag } from './post.js';
import { appendRecord, Kind, Limit } from './records.js';
import { Fetch, type Route } from './route.js';
import { type Tally, Unflushed } from './tally.js';

/** A transport may use it in place. What can shrink is copied through batches instead. */
function isLong({ length, resizable }: Convertor): boolean {
  return length > Limit.InlineBytes && !resizable;
}

/** By active messages, over any rail. A batch leaves when it is full, when an answer is wanted, or with the next progress. */
export class MessageRoute implements Route, BatchSink, Serviced {
  scheduled: boolean = false;
  private readonly writer: BatchWriter;
  private readonly unflushed: Unflushed = new Unflushed();
  /** Whether the target has been given work that no reply will vouch for. */
  private unconfirmed: boolean = false;
  private repliesDue: number = 0;
  /** The batches that wait for credit or room. Each holds a whole block, so the next is left to fill. */
  private held: number = 0;
  private announced: boolean = true;

  constructor(
    private readonly post: Post,
    private readonly grants: Grants,
    private readonly operands: Operands,
    private readonly blocks: Blocks,
    private readonly target: number,
  ) {
    this.writer = new BatchWriter(blocks, this);
  }

  put(data: Convertor, offset: number): void {
    if (isLong(data)) this.sendLong(Kind.LongPut, 0, data, offset, Limit.BodyBytes);
    else this.writer.write(Kind.Put, 0, data, offset);
    this.unconfirmed = true;
    this.announce();
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    if (isLong(data)) this.sendLong(Kind.LongAccumulate, op, data, offset, Limit.PieceBytes);
    else this.writer.write(Kind.Accumulate, op, data, offset);
    this.unconfirmed = true;
    this.announce();
  }

  get(into: Convertor, offset: number): void {
    if (isLong(into)) this.getLong(into, offset);
    else this.writer.get(into, offset);
    this.announce();
  }

  fetch(offset: number, op: number): Fetch {
    const fetch = new Fetch();
    this.writer.fetch(fetch, this.operands, op, offset);
    // Behind another, it is one of a burst.
    if (this.repliesDue === 0) this.ship();
    return fetch;
  }

  flush(): Operation {
    if (this.unconfirmed) this.send(this.writer.take(), true);
    else this.ship();
    return this.unflushed.flush();
  }

  lock(exclusive: boolean): Operation {
    const { post, target } = this;
    const gone = post.stack.tap.whyGone(post.member.worldRank(target));
    if (gone !== undefined) return failed(post.explain(target, gone)!);
    this.writer.append(Kind.Lock, Number(exclusive), 0, 0);
    this.ship();
    return this.grants.wait(target);
  }

  unlock(): Operation {
    this.writer.append(Kind.Unlock, 0, 0, 0);
    this.unconfirmed = true;
    return this.flush();
  }

  close(): void {
    this.ship();
  }

  opened(): void {
    this.post.stack.tap.schedule(this);
    this.announced = false;
  }

  // A long run of accesses must still take in credit, and serve the ranks that make theirs to this one.
  full(): void {
    this.ship();
    if (!this.post.inProgress) this.post.stack.engine.poll();
  }

  service(): void {
    if (this.held === 0) this.ship();
  }

  private ship(): void {
    const { batch } = this.writer;
    if (batch !== undefined) this.send(this.writer.take(), batch.replyBytes > 0);
  }

  /** Has a new batch leave from the event loop. This may make progress, so it waits until the access is whole. */
  private announce(): void {
    if (this.announced || this.post.inProgress) return;
    this.announced = true;
    this.post.stack.engine.started();
  }

  private getLong(into: Convertor, offset: number): void {
    for (let done = 0; done < into.length; done += Limit.PieceBytes) {
      const piece = into.slice(done, Math.min(Limit.PieceBytes, into.length - done));
      this.writer.append(Kind.LongGet, 0, offset + done, piece.length);
      this.follow(this.post.recv(piece, this.target, Tag.Piece), piece.length);
    }
  }

  private sendLong(kind: Kind, op: number, data: Convertor, offset: number, most: number): void {
    for (let done = 0; done < data.length; done += most) {
      const body = data.slice(done, Math.min(most, data.length - done));
      this.writer.append(kind, op, offset + done, body.length).bodies.push(body);
    }
  }

  private send(batch: Batch, wantsReply: boolean): void {
    const { post, target, blocks } = this;
    const { block, bodies } = batch;
    if (wantsReply) appendRecord(block, Kind.Flush, 0, 0, 0, 0);
    const modeBefore = (next: number): SendMode =>
      next < bodies.length ? SendMode.Burst : SendMode.Standard;
    const request = post.send(block.message(), target, Tag.Batch, modeBefore(0));
    if (request === undefined) blocks.give(block);
    else {
      this.held++;
      request.whenDone(() => this.sent(block));
      this.follow(request, block.length);
    }
    for (let index = 0; index < bodies.length; index++) {
      const intact = bodies[index].intact();
      if (!intact) this.unflushed.tally.fail(post.detached(target));
      // An empty message keeps the place of a lost one.
      const body = intact ? bodies[index] : NO_DATA;
      this.follow(post.send(body, target, Tag.Body, modeBefore(index + 1)), body.length);
    }
    if (wantsReply) this.awaitReply(batch);
  }

  private sent(block: Block): void {
    this.blocks.give(block);
    if (--this.held === 0 && this.writer.batch !== undefined) this.post.stack.tap.schedule(this);
  }

  private awaitReply(batch: Batch): void {
    const { tally } = this.unflushed;
    const reply = batch.replyBytes === 0 ? undefined : this.blocks.take(batch.replyBytes);
    const request = this.post.recv(reply?.message() ?? NO_DATA, this.target, Tag.Reply);
    this.unconfirmed = false;
    this.repliesDue++;
    tally.begin();
    request.whenDone(() => this.replied(batch, request, reply, tally));
  }

  private replied(batch: Batch, request: Request, reply: Block | undefined, tally: Tally): void {
    const { post, target } = this;
    let error = this.failureOf(request, batch.replyBytes);
    this.repliesDue--;
    if (error !== undefined) batch.fail(error);
    else if (reply !== undefined && !batch.deliver(reply.bytes, this.operands)) error = post.detached(target);
    if (reply !== undefined) this.blocks.give(reply);
    tally.end(error);
  }

  private follow(request: Request | undefined, length: number): void {
    if (request === undefined) return;
    const { tally } = this.unflushed;
    tally.begin();
    request.whenDone(() => tally.end(this.failureOf(request, length)));
  }

  private failureOf(request: Request, length: number): Error | undefined {
    const { post, target } = this;
    if (request.error !== undefined) return post.explain(target, request.error);
    if (request.stamp === 0 && request.length === length) return undefined;
    return post.error('HAWSER_INVALID_STATE', `rank ${target} refused accesses that made no sense to it`);
  }
}
