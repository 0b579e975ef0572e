import type { HawserError } from '../../base/errors.js';
import type { Convertor } from '../../data/convertor.js';
import type { Fetch, Route } from '../../osc/route.js';
import type { WindowState } from '../../osc/state.js';
import type { Operation } from '../../pml/operation.js';
import type { AccessKind, Slice } from '../messages.js';
import type { Timeline } from './timeline.js';

/** Puts a window's accesses to one rank on a timeline. A call that only starts one is drawn for as long as it ran. */
export class TracingRoute implements Route {
  private readonly peer: number;
  /** A flush of all ranks visits some that have nothing to complete. */
  private accessed: boolean = false;

  constructor(
    private readonly inner: Route,
    private readonly window: WindowState,
    rank: number,
    private readonly timeline: Timeline,
  ) {
    this.peer = window.group.worldRank(rank);
  }

  put(data: Convertor, offset: number): void {
    const slice = this.beginAccess('put', offset, data.length);
    this.inner.put(data, offset);
    this.end(slice, undefined);
  }

  get(into: Convertor, offset: number): void {
    const slice = this.beginAccess('get', offset, into.length);
    this.inner.get(into, offset);
    this.end(slice, undefined);
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    const slice = this.beginAccess('accumulate', offset, data.length);
    this.inner.accumulate(data, offset, op);
    this.end(slice, undefined);
  }

  fetch(offset: number, op: number): Fetch {
    return this.follow(
      this.beginAccess('fetch', offset, this.window.shape.type.bytes),
      this.inner.fetch(offset, op),
    );
  }

  flush(): Operation {
    if (!this.accessed) return this.inner.flush();
    this.accessed = false;
    return this.follow(this.begin('flush'), this.inner.flush());
  }

  lock(exclusive: boolean): Operation {
    return this.follow(this.begin('lock'), this.inner.lock(exclusive));
  }

  unlock(): Operation {
    this.accessed = false;
    return this.follow(this.begin('unlock'), this.inner.unlock());
  }

  close(): void {
    this.inner.close();
  }

  private beginAccess(kind: AccessKind, offset: number, length: number): Slice {
    this.accessed = true;
    return this.begin(kind, offset / this.window.shape.type.bytes, length);
  }

  private begin(kind: AccessKind, offset?: number, length: number = 0): Slice {
    const { peer, window } = this;
    const { label } = window.group;
    return this.timeline.begin({
      kind,
      peer,
      tag: 0,
      offset,
      length,
      label,
      collective: undefined,
      message: undefined,
    });
  }

  private follow<O extends Operation>(slice: Slice, operation: O): O {
    operation.whenDone(() => this.end(slice, operation.error));
    return operation;
  }

  private end(slice: Slice, error: Error | undefined): void {
    slice.outcome = (error as HawserError | undefined)?.code;
    this.timeline.end(slice);
  }
}
