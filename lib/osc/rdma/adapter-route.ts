import { Opcode } from '../../../btl/one-sided.js';
import { NO_BYTES } from '../../base/bytes.js';
import type { HawserError } from '../../base/errors.js';
import { type Convertor, convertorOf, duplicate } from '../../data/convertor.js';
import { Operation } from '../../pml/operation.js';
import { COMPARE_AND_SWAP } from '../native.js';
import { FETCH_BYTES, type Operands, SHORT_BYTES } from '../operands.js';
import type { Post } from '../post.js';
import { Fetch, type Route } from '../route.js';
import { Access, type Origin } from './access.js';
import { LayeredRoute } from './layered-route.js';
import type { Link } from './link.js';
import { ATOMIC_BYTES } from './pipeline.js';

/** Sums and swaps of 64-bit integers by the target's adapter. None is ever made twice, so none fails over. */
export class AdapterRoute extends LayeredRoute implements Origin {
  /** Every path of its link ends at one adapter, so one key serves them all. */
  private key: Uint8Array = NO_BYTES;
  /** Those that wait for the link to connect again. */
  private readonly waiting: Access[] = [];
  private readonly fetchOperands: Convertor;

  constructor(
    inner: Route,
    post: Post,
    private readonly operands: Operands,
    private readonly link: Link,
    private readonly target: number,
  ) {
    super(inner, post);
    this.fetchOperands = convertorOf(operands.bytes.subarray(0, FETCH_BYTES));
  }

  /** Its error says only why the adapter's atomics cannot be had. */
  prepare(part: number): Operation {
    const { link } = this;
    const prepared = new Operation();
    const fail = (reason: string): void => prepared.complete(new Error(`rank ${this.target}: ${reason}`));
    link.connect().whenDone(() => {
      if (link.pipeline === undefined) return fail(link.gone?.message ?? link.failure);
      link.askForKey(part, (answer) => {
        if (answer.failure !== undefined) return fail(answer.failure);
        this.key = Buffer.from(answer.value, 'base64');
        prepared.complete();
      });
    });
    return prepared;
  }

  override accumulate(data: Convertor, offset: number): void {
    this.start(new Access(this, Opcode.FetchAdd, data, this.key, offset, data.length, this.unflushed.tally));
  }

  override fetch(offset: number, op: number): Fetch {
    const opcode = op === COMPARE_AND_SWAP ? Opcode.CompareSwap : Opcode.FetchAdd;
    const { fetchOperands, key, unflushed } = this;
    const access = new Access(this, opcode, fetchOperands, key, offset, ATOMIC_BYTES, unflushed.tally);
    const fetch = (access.fetch = new Fetch());
    this.start(access);
    return fetch;
  }

  finished(access: Access, result: Uint8Array | undefined, at: number): void {
    if (access.fetch !== undefined) access.fetch.value = this.operands.decode(result!, at);
    this.end(access, access.detached ? this.post.detached(this.target) : undefined);
  }

  takeBack(accesses: readonly Access[], reason: string): void {
    const { post, target } = this;
    const gone = post.explain(target, this.link.gone) as HawserError | undefined;
    const failure = (outcome: string): Error =>
      gone !== undefined && gone.code !== 'HAWSER_UNREACHABLE'
        ? gone
        : post.error(
            'HAWSER_UNREACHABLE',
            `an atomic update of rank ${target} ${outcome} (${gone?.message ?? reason})`,
          );
    const unknown = failure('has an unknown outcome: it may or may not have been applied');
    const unsent = failure('was not applied');
    for (const access of accesses) this.end(access, access.posted > 0 ? unknown : unsent);
  }

  private end({ fetch, tally }: Access, error: Error | undefined): void {
    fetch?.complete(error);
    tally.end(error);
  }

  private start(access: Access): void {
    const { link, waiting } = this;
    if (link.pipeline !== undefined && waiting.length === 0) return link.add(access);
    if (access.data.length <= SHORT_BYTES) access.data = duplicate(access.data);
    if (waiting.push(access) === 1) link.connect().whenDone(() => this.resume());
    this.post.stack.engine.started();
  }

  private resume(): void {
    const { link } = this;
    const accesses = this.waiting.splice(0);
    if (link.pipeline === undefined) this.takeBack(accesses, link.failure);
    else for (const access of accesses) link.enqueue(access);
  }
}
