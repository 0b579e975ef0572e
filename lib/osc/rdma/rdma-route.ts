import { Opcode } from '../../../btl/one-sided.js';
import type { Convertor } from '../../data/convertor.js';
import { DONE, Operation } from '../../pml/operation.js';
import type { Post } from '../post.js';
import type { Route } from '../route.js';
import { Access, NOWHERE, type Origin } from './access.js';
import { LayeredRoute } from './layered-route.js';
import type { Link } from './link.js';
import type { Pipeline } from './pipeline.js';

/** Puts and gets by RDMA, while it has a queue pair and a key. The rest goes by messages. */
export class RdmaRoute extends LayeredRoute implements Origin {
  /** The pipeline for which it last asked for a key. */
  private asked: Pipeline | undefined = undefined;
  private key: Uint8Array | undefined = undefined;
  private preparing: Operation = DONE;
  /** Whether a put has been posted with no read behind it. */
  private unfenced: boolean = false;

  /** @param part What its owner knows the target's part by. */
  constructor(
    inner: Route,
    post: Post,
    private readonly link: Link,
    private readonly target: number,
    private readonly part: number,
  ) {
    super(inner, post);
  }

  /** Completes when RDMA is ready, or is not to be had for now. */
  prepare(): Operation {
    const { link } = this;
    if (!this.preparing.done || this.current || link.gone !== undefined || link.resting)
      return this.preparing;
    const preparing = (this.preparing = new Operation());
    link.connect().whenDone(() => {
      if (link.pipeline === undefined) return preparing.complete();
      this.asked = link.pipeline;
      this.key = undefined;
      link.askForKey(this.part, (answer) => {
        if (answer.failure === undefined) this.key = Buffer.from(answer.value, 'base64');
        preparing.complete();
      });
    });
    return preparing;
  }

  override put(data: Convertor, offset: number): void {
    if (!this.start(Opcode.Write, data, offset)) this.inner.put(data, offset);
  }

  override get(into: Convertor, offset: number): void {
    if (!this.start(Opcode.Read, into, offset)) this.inner.get(into, offset);
  }

  finished({ tally, detached }: Access): void {
    tally.end(detached ? this.post.detached(this.target) : undefined);
  }

  takeBack(accesses: readonly Access[]): void {
    const { inner, post } = this;
    const failure = post.explain(this.target, this.link.gone);
    for (const { opcode, data, offset, detached, tally } of accesses) {
      // The target has closed its end, so all that it had acknowledged is in place.
      if (data === NOWHERE) continue;
      if (failure !== undefined || detached || !data.intact())
        tally.fail(failure ?? post.detached(this.target));
      else {
        post.stack.counters.retransmits++;
        post.fromProgress(() =>
          opcode === Opcode.Write ? inner.put(data, offset) : inner.get(data, offset),
        );
      }
    }
    const redone = inner.flush();
    redone.whenDone(() => {
      for (const { tally } of accesses) tally.end(redone.error);
    });
  }

  // An adapter acknowledges a write before its bytes have reached memory, but a read does not pass them.
  protected override flushOwn(): Operation {
    if (this.unfenced && this.ready) this.link.enqueue(this.accessOf(Opcode.Read, NOWHERE, 0));
    return super.flushOwn();
  }

  private get current(): boolean {
    return this.asked !== undefined && this.asked === this.link.pipeline;
  }

  private get ready(): boolean {
    return this.key !== undefined && this.current;
  }

  private start(opcode: Opcode, data: Convertor, offset: number): boolean {
    const { ready } = this;
    if (ready) this.link.add(this.accessOf(opcode, data, offset));
    else this.prepare();
    return ready;
  }

  private accessOf(opcode: Opcode, data: Convertor, offset: number): Access {
    this.unfenced = opcode === Opcode.Write;
    return new Access(this, opcode, data, this.key!, offset, data.length, this.unflushed.tally);
  }
}
