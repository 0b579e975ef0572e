import type { HawserError } from '../../base/errors.js';
import type { Convertor } from '../../data/convertor.js';
import type { Slice } from '../messages.js';
import type { Pml, SendMode } from '../../pml/pml.js';
import type { Envelope, Request } from '../../pml/request.js';
import { collectiveOf } from './report.js';
import type { Timeline } from './timeline.js';

/** A receive that fails in one of these ways has still taken its message. */
const CONSUMING: readonly (string | undefined)[] = [undefined, 'HAWSER_TRUNCATED', 'HAWSER_TYPE_MISMATCH'];

/** Puts each operation on a timeline. It is in the stack only under `--trace`, and leaves out the vprotocol's own messages. */
export class TracingPml implements Pml {
  private readonly labels: Map<number, string> = new Map();
  private lastStamp: number = 0;

  constructor(
    private readonly inner: Pml,
    private readonly rank: number,
    private readonly timeline: Timeline,
  ) {}

  send(
    data: Convertor,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
    stamp: number,
  ): Request | undefined {
    if (context < 0) return this.inner.send(data, dest, context, tag, signature, mode, stamp);
    // The stamp reaches the receive, which is how the two ends of an arrow find each other.
    stamp ||= this.lastStamp = (this.lastStamp + 1) & 0x7fffffff;
    const slice = this.begin('send', dest, context, tag, signature);
    const request = this.inner.send(data, dest, context, tag, signature, mode, stamp);
    if (request !== undefined) return this.follow(slice, request);
    this.end(slice, { peer: dest, context, tag, length: data.length, stamp }, undefined);
    return undefined;
  }

  recv(
    into: Convertor | undefined,
    source: number,
    context: number,
    tag: number,
    signature: number,
  ): Request {
    if (context < 0) return this.inner.recv(into, source, context, tag, signature);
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
    request.whenDone(() => this.end(slice, request, request.error));
    return request;
  }

  private end(
    slice: Slice,
    { peer, context, tag, length, stamp }: Omit<Envelope, 'signature' | 'ordinal'>,
    error: Error | undefined,
  ): void {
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
