import { NO_DATA } from '../data/convertor.js';
import { SendMode } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import type { Block, Blocks } from './blocks.js';
import type { Grants } from './grants.js';
import { Verdict } from './lock-queue.js';
import { copy, type Part } from './part.js';
import { type Post, Tag } from './post.js';
import { Kind, Limit, RecordReader, Stop } from './records.js';

/** Bounds the memory that an origin which does not read can take. */
const MOST_SENDS = 4;

/** The target's end of one origin's message route. It takes one batch at a time, so credit bounds the rest. */
export class Server {
  private readonly reader: RecordReader;
  private batch: Block | undefined = undefined;
  /** A batch, or the body of an accumulate, is on its way. Nothing may overtake either. */
  private receiving: boolean = false;
  private puts: number = 0;
  private sends: number = 0;
  /** Once a batch has made no sense, bodies can no longer be paired with records, and each reply says so. */
  private confused: boolean = false;
  private running: boolean = false;

  constructor(
    private readonly post: Post,
    private readonly grants: Grants,
    private readonly blocks: Blocks,
    private readonly part: Part,
    private readonly origin: number,
  ) {
    this.reader = new RecordReader(part, blocks);
  }

  /** Does all that can be done now. */
  run(): void {
    if (this.running) return;
    this.running = true;
    while (!this.receiving && !this.post.stack.finalized && this.step());
    this.running = false;
  }

  /** False if it has to wait. */
  private step(): boolean {
    const { batch, reader } = this;
    if (batch === undefined) return this.receiveBatch();
    const stop = this.confused ? Stop.Malformed : reader.run(batch);
    if (stop === Stop.Record) {
      const served = this.serve();
      if (served) reader.skip();
      return served;
    }
    if (stop === Stop.Malformed) this.refuse();
    this.batch = undefined;
    this.blocks.give(batch);
    return true;
  }

  private receiveBatch(): boolean {
    const length = this.post.lengthOfNext(this.origin, Tag.Batch);
    if (length < 0) return false;
    this.receiveInTurn(Math.min(length, Limit.BatchBytes), Tag.Batch, (block) => (this.batch = block));
    return true;
  }

  /** False if the record has to wait. */
  private serve(): boolean {
    const { part, grants, origin } = this;
    const { kind, op, offset, length } = this.reader;
    switch (kind) {
      case Kind.LongPut:
        this.receivePut(offset, length);
        return true;
      case Kind.LongAccumulate:
        this.receiveInTurn(length, Tag.Body, (block) => {
          part.accumulateFrom(block.address, offset, length, op);
          this.blocks.give(block);
        });
        return true;
      case Kind.LongGet:
        return this.sendPiece(offset, length);
      case Kind.Lock:
        this.lock(op === 1);
        return true;
      case Kind.Unlock:
        if (this.puts === 0) grants.release(this.post.member.rank, part.lock, origin);
        return this.puts === 0;
      default:
        if (this.puts > 0 || this.sends >= MOST_SENDS) return false;
        this.send(this.reader.takeReply(), Tag.Reply, 0);
        return true;
    }
  }

  private receivePut(offset: number, length: number): void {
    const request = this.post.recv(this.part.data.slice(offset, length), this.origin, Tag.Body);
    this.puts++;
    request.whenDone(() => {
      this.puts--;
      this.isWhole(request, length);
      this.run();
    });
  }

  private receiveInTurn(length: number, tag: Tag, take: (block: Block) => void): void {
    const block = this.blocks.take(length);
    const request = this.post.recv(block.message(), this.origin, tag);
    this.receiving = true;
    request.whenDone(() => {
      this.receiving = false;
      if (this.isWhole(request, length)) take(block);
      else this.blocks.give(block);
      this.run();
    });
  }

  /** A message that is empty or has failed is its origin's to report. */
  private isWhole(request: Request, length: number): boolean {
    if (request.length !== length && request.length > 0) this.confuse();
    return request.error === undefined && request.length === length;
  }

  // From a copy, since bytes that changed under a transport would never match their checksum.
  private sendPiece(offset: number, length: number): boolean {
    if (this.sends >= MOST_SENDS) return false;
    const piece = this.blocks.take(length);
    copy(piece.address, this.part.address + offset, length);
    this.send(piece, Tag.Piece, 0);
    return true;
  }

  private lock(exclusive: boolean): void {
    const { lock } = this.part;
    const verdict = lock.add(this.origin, exclusive);
    if (verdict === Verdict.Repeated) this.confuse();
    else if (verdict !== Verdict.Queued)
      this.grants.tell(this.post.member.rank, [this.origin], verdict === Verdict.Broken ? lock.brokenBy : -1);
  }

  private confuse(): void {
    if (!this.confused) this.post.stack.counters.malformed++;
    this.confused = true;
  }

  private refuse(): void {
    this.confuse();
    this.reader.rewind();
    this.send(undefined, Tag.Reply, 1);
  }

  private send(block: Block | undefined, tag: Tag, stamp: number): void {
    const request = this.post.send(block?.message() ?? NO_DATA, this.origin, tag, SendMode.Standard, stamp);
    if (request === undefined) return block && this.blocks.give(block);
    this.sends++;
    request.whenDone(() => {
      this.sends--;
      if (block !== undefined) this.blocks.give(block);
      this.run();
    });
  }
}
