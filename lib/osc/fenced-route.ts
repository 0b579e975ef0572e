import type { Convertor } from '../data/convertor.js';
import { DONE, type Operation } from '../pml/operation.js';
import { type Batch, type BatchSink, BatchWriter } from './batch-writer.js';
import type { Blocks } from './blocks.js';
import { Kind } from './records.js';
import type { Route } from './route.js';

function refusedEarlier(): never {
  throw new Error('a call that cannot be replayed reached a fenced route');
}

/** Under recovery. It keeps an epoch's accesses for the fence, since a replay could not apply them at the same moments. */
export class FencedRoute implements Route, BatchSink {
  readonly fetch: Route['fetch'] = refusedEarlier;
  readonly lock: Route['lock'] = refusedEarlier;
  readonly unlock: Route['unlock'] = refusedEarlier;
  private readonly writer: BatchWriter;

  /** @param keep Is given the batches in order. */
  constructor(
    blocks: Blocks,
    private readonly keep: (batch: Batch) => void,
  ) {
    this.writer = new BatchWriter(blocks, this);
  }

  put(data: Convertor, offset: number): void {
    this.writer.write(Kind.Put, 0, data, offset);
  }

  get(into: Convertor, offset: number): void {
    this.writer.get(into, offset);
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    this.writer.write(Kind.Accumulate, op, data, offset);
  }

  flush(): Operation {
    if (this.writer.batch !== undefined) this.full();
    return DONE;
  }

  close(): void {}

  opened(): void {}

  full(): void {
    this.keep(this.writer.take());
  }
}
