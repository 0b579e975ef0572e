import type { HawserError } from '../base/errors.js';
import type { Payload } from '../data/convertor.js';
import type { Slice } from '../diagnostics/messages.js';
import type { Envelope, Pml, Request, Selection, SendMode, Want } from '../pml/pml.js';
import { collectiveOf } from './diagnostics-report.js';
import type { Timeline } from './diagnostics-timeline.js';

/** A receive that fails in one of these ways has still taken its message. */
const CONSUMING: readonly (string | undefined)[] = [undefined, 'HAWSER_TRUNCATED', 'HAWSER_TYPE_MISMATCH'];

/** Puts each operation on a timeline. It is in the stack only under `--trace`. */
export class TracingPml implements Pml {
  private readonly labels: Map<number, string> = new Map();
  private lastStamp: number = 0;

  constructor(
    private readonly inner: Pml,
    private readonly rank: number,
    private readonly timeline: Timeline,
  ) {}

  send(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    mode: SendMode,
    signature: number,
  ): Request {
    // The stamp reaches the receive, which is how the two ends of an arrow find each other.
    const stamp = (this.lastStamp = (this.lastStamp + 1) & 0x7fffffff);
    const slice = this.begin('send', dest, context, tag, signature);
    return this.follow(slice, this.inner.send(data, dest, context, tag, mode, signature, stamp));
  }

  recv(into: Payload | undefined, source: number, context: number, tag: number, signature: number): Request {
    const slice = this.begin('recv', source, context, tag, signature);
    return this.follow(slice, this.inner.recv(into, source, context, tag, signature));
  }

  probe(source: number, context: number, tag: number): Request {
    const slice = this.begin('probe', source, context, tag, 0);
    return this.follow(slice, this.inner.probe(source, context, tag));
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    return this.inner.iprobe(source, context, tag);
  }

  cancel(request: Request, reason: Error): boolean {
    return this.inner.cancel(request, reason);
  }

  release(request: Request): void {
    this.inner.release(request);
  }

  test(requests: readonly (Request | undefined)[], want: Want): readonly number[] | undefined {
    return this.inner.test(requests, want);
  }

  select(requests: readonly (Request | undefined)[], want: 'any' | 'some'): Selection {
    return this.inner.select(requests, want);
  }

  abandon(selection: Selection, reason: Error): boolean {
    return this.inner.abandon(selection, reason);
  }

  openContext(context: number, label: string, ranks: readonly number[] | undefined): void {
    this.labels.set(context, label);
    this.inner.openContext(context, label, ranks);
  }

  closeContext(context: number): void {
    this.labels.delete(context);
    this.inner.closeContext(context);
  }

  dump(): string {
    return this.inner.dump();
  }

  private begin(kind: Slice['kind'], peer: number, context: number, tag: number, signature: number): Slice {
    const label = this.labels.get(context) ?? `context ${context}`;
    const collective = collectiveOf(context, signature);
    return this.timeline.begin({ kind, peer, tag, length: 0, label, collective, message: undefined });
  }

  private follow(slice: Slice, request: Request): Request {
    slice.length = request.length;
    if (request.done) this.end(slice, request);
    else request.watch(() => this.end(slice, request));
    return request;
  }

  private end(slice: Slice, { peer, context, tag, length, stamp, error }: Request): void {
    const outcome = error === undefined ? undefined : ((error as HawserError).code ?? 'withdrawn');
    const route = slice.kind === 'send' ? `${this.rank}>${peer}` : `${peer}>${this.rank}`;
    slice.peer = peer;
    slice.tag = tag;
    slice.length = length;
    slice.outcome = outcome;
    if (slice.kind !== 'probe' && CONSUMING.includes(outcome))
      slice.message = `${route} ${context} ${tag} ${stamp}`;
    this.timeline.end(slice);
  }
}
