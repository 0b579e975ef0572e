import type { Convertor } from '../data/convertor.js';
import type { Serviced } from '../pml/core.js';
import { DONE, failed, type Operation } from '../pml/operation.js';
import type { Block, Blocks } from './blocks.js';
import type { Grants } from './grants.js';
import { Verdict } from './lock-queue.js';
import { native } from './native.js';
import { type Operands, SHORT_BYTES } from './operands.js';
import type { Part } from './part.js';
import type { Post } from './post.js';
import { appendRecord, Kind, Limit } from './records.js';
import { Fetch, type Route } from './route.js';
import { both } from './tally.js';

/** There no load overtakes another. */
const IS_X64 = process.arch === 'x64';
/** Ranks often accumulate into each other's parts at the same time. From here on it pays to tell them. */
const PARKING_BYTES = 2 ** 14;

/** After so many short accumulates with no flush, the rest are applied in batches, in which their cache misses overlap. */
const BURST = 32;

/** To a part that this process maps. Outside a burst, each access is over when its call returns. */
export class DirectRoute implements Route, Serviced {
  scheduled: boolean = false;
  private burst: number = 0;
  private batch: Block | undefined = undefined;
  /** The memory outlives its rank, but an access then fails as it would on any other route. */
  private refused: boolean = false;
  /** Whether what the program does after a flush could yet overtake a put or get. */
  private unfenced: boolean = false;

  constructor(
    private readonly post: Post,
    private readonly grants: Grants,
    private readonly operands: Operands,
    private readonly blocks: Blocks,
    private readonly target: number,
    private readonly part: Part,
    private readonly own: Part,
  ) {}

  put(data: Convertor, offset: number): void {
    this.service();
    if (this.part.left) this.refused = true;
    else this.part.write(data, offset);
    this.unfenced = true;
  }

  get(into: Convertor, offset: number): void {
    this.service();
    if (this.part.left) this.refused = true;
    else this.part.read(into, offset);
    this.unfenced ||= !IS_X64;
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    if (this.burst < BURST) this.burst++;
    else if (data.length <= SHORT_BYTES) return this.defer(data, offset, op);
    this.service();
    if (this.part.left) this.refused = true;
    else if (data.length < PARKING_BYTES) this.part.accumulate(data, offset, op);
    else this.accumulateParked(data, offset, op);
  }

  fetch(offset: number, op: number): Fetch {
    const { part, operands } = this;
    const fetch = new Fetch();
    this.service();
    if (part.left) fetch.complete(this.post.left(this.target));
    else {
      part.fetch(operands.address, offset, op, operands.resultAddress);
      fetch.value = operands.result();
      fetch.done = true;
    }
    return fetch;
  }

  flush(): Operation {
    this.service();
    this.burst = 0;
    if (this.unfenced) native.fence();
    this.unfenced = false;
    if (!this.refused) return DONE;
    this.refused = false;
    return failed(this.post.left(this.target));
  }

  lock(exclusive: boolean): Operation {
    const { grants, target, part } = this;
    const verdict = part.lock.add(this.post.member.rank, exclusive);
    if (verdict === Verdict.Granted) return DONE;
    return verdict === Verdict.Broken
      ? failed(grants.broken(target, part.lock.brokenBy))
      : grants.wait(target);
  }

  unlock(): Operation {
    return both(this.flush(), this.grants.release(this.target, this.part.lock, this.post.member.rank));
  }

  close(): void {
    this.service();
  }

  service(): void {
    if (this.batch !== undefined) this.apply(this.batch);
  }

  private defer(data: Convertor, offset: number, op: number): void {
    const { length } = data;
    const isFirst = this.batch === undefined;
    const batch = (this.batch ??= this.blocks.take(Limit.BatchBytes, 0));
    data.pack(0, batch.bytes, appendRecord(batch, Kind.Accumulate, op, offset, length, length), length);
    if (isFirst) this.applySoon();
    else if (batch.length > Limit.BatchBytes - Limit.HeaderBytes - SHORT_BYTES) this.apply(batch);
  }

  private applySoon(): void {
    this.post.stack.tap.schedule(this);
    this.post.stack.engine.started();
  }

  private apply(batch: Block): void {
    this.batch = undefined;
    if (this.part.left) this.refused = true;
    else this.part.accumulateAll(batch.address, batch.length);
    this.blocks.give(batch);
  }

  private accumulateParked(data: Convertor, offset: number, op: number): void {
    this.own.park();
    this.part.accumulate(data, offset, op);
    this.own.unpark();
  }
}
