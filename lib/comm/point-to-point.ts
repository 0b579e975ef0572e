import type { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { type Data, Parts, type Payload, snapshot } from '../data/convertor.js';
import { overlap } from '../data/overlap.js';
import { isResizable, Staging } from '../data/staging.js';
import { ANY_SOURCE, ANY_TAG, BUFFER_SIGNATURE, type Envelope, type Request, SendMode } from '../pml/pml.js';
import {
  checkData,
  checkSendOptions,
  checkWaitOptions,
  NO_RANK,
  type SendOptions,
  type WaitOptions,
} from './checks.js';
import { Handle, type MessageRequest, PersistentHandle, type PersistentRequest } from './handles.js';
import { Member } from './member.js';
import { elementSize, emptyStatus, type Status, wholeElements } from './status.js';
import { promiseNow, whenAllDone } from './when-done.js';

/** What a probe found. */
export type ProbeStatus = Omit<Status, 'count'>;

/**
 * Messages between two ranks of a communicator. Matching and order are MPI's. Tags run from 0 to 2^31 - 1.
 * Leave a buffer alone until its operation completes.
 */
export class PointToPoint extends Member {
  /** Sends `data` to `dest`. In the standard mode it is done once the buffer may be reused. */
  send(data: Data, dest: number, tag: number = 0, options?: SendOptions): Promise<void> {
    try {
      this.checkSend(data, dest, tag, options);
      if (isResizable(data))
        return this.beginSend(data, dest, tag, options)
          .wait()
          .then(() => {});
      const request = this.startSend(data, dest, tag, options);
      if (request === undefined) return promiseNow(this.stack.engine, undefined);
      return this.stack.engine.promise(request, this.conclude);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As {@link PointToPoint.send}, but blocks the thread. */
  sendSync(data: Data, dest: number, tag: number = 0, options?: SendOptions): void {
    this.checkSend(data, dest, tag, options);
    const request = this.startSend(data, dest, tag, options);
    if (request === undefined) return this.stack.engine.started();
    request.held = true;
    this.stack.engine.block(request);
    this.conclude(request);
  }

  /** Receives a message into `into`. One that is too long for it is consumed, and fails with HAWSER_TRUNCATED. */
  recv(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Promise<Status> {
    try {
      if (options !== undefined) checkWaitOptions(this.stack, options, false);
      this.checkRecv(into, source, tag);
      const status = options === undefined ? this.recvAtOnce(into, source, tag, false) : undefined;
      return status === undefined
        ? this.promiseRecv(into, source, tag, options)
        : promiseNow(this.stack.engine, status);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As {@link PointToPoint.recv}, but blocks the thread. */
  recvSync(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): Status {
    if (options !== undefined) checkWaitOptions(this.stack, options, true);
    this.checkRecv(into, source, tag);
    const status = options === undefined ? this.recvAtOnce(into, source, tag, true) : undefined;
    return status ?? this.blockOnRecv(into, source, tag, options);
  }

  /** Sends and receives at once, so that a ring or an exchange cannot deadlock. `recvTag` defaults to `tag`. */
  async sendrecv(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number = 0,
    recvTag: number = tag,
    options?: NoOptions,
  ): Promise<Status> {
    const [receive, send] = this.startExchange(data, dest, into, source, tag, recvTag, options);
    return await this.stack.engine.promise(whenAllDone([receive.request, send.request]), () =>
      finishExchange(receive, send),
    );
  }

  /** As {@link PointToPoint.sendrecv}, but blocks the thread. */
  sendrecvSync(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number = 0,
    recvTag: number = tag,
    options?: NoOptions,
  ): Status {
    const [receive, send] = this.startExchange(data, dest, into, source, tag, recvTag, options);
    if (send.request !== undefined) send.request.held = true;
    for (const { request } of [receive, send])
      if (request !== undefined) this.blockOn(request, undefined, 'sendrecv');
    return finishExchange(receive, send);
  }

  /** Waits for a message that a receive would match, and leaves it to be received. */
  async probe(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Promise<ProbeStatus> {
    if (options !== undefined) checkWaitOptions(this.stack, options, false);
    this.checkSource(source, tag);
    if (source === NO_RANK) return await promiseNow(this.stack.engine, nothingProbed());
    const request = this.stack.pml.probe(this.worldRank(source), this.context, tag);
    return await this.promiseOf(request, options, 'probe', () => this.finishProbe(request));
  }

  /** As {@link PointToPoint.probe}, but blocks the thread. */
  probeSync(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): ProbeStatus {
    if (options !== undefined) checkWaitOptions(this.stack, options, true);
    this.checkSource(source, tag);
    if (source === NO_RANK) return nothingProbed();
    const request = this.stack.pml.probe(this.worldRank(source), this.context, tag);
    this.blockOn(request, options, 'probe');
    return this.finishProbe(request);
  }

  /** As {@link PointToPoint.probe}, but gives undefined rather than wait. */
  iprobe(source: number = ANY_SOURCE, tag: number = ANY_TAG, options?: NoOptions): ProbeStatus | undefined {
    checkNoOptions('iprobe', options);
    this.checkSource(source, tag);
    if (source === NO_RANK) return nothingProbed();
    this.stack.engine.poll();
    const envelope = this.stack.pml.iprobe(this.worldRank(source), this.context, tag);
    return envelope === undefined ? undefined : this.probed(envelope);
  }

  /** Starts a send. In a burst of these, the later ones leave together at the next wait, test or await. */
  isend(data: Data, dest: number, tag: number = 0, options?: SendOptions): MessageRequest {
    this.checkSend(data, dest, tag, options);
    return this.beginSend(data, dest, tag, options);
  }

  /** Starts a receive. */
  irecv(into: Data, source: number = ANY_SOURCE, tag: number = ANY_TAG, options?: NoOptions): MessageRequest {
    checkNoOptions('irecv', options);
    this.checkRecv(into, source, tag);
    return this.beginRecv(into, source, tag);
  }

  /** Sets up a send that `start` runs each time, with what `data` then holds. */
  sendInit(data: Data, dest: number, tag: number = 0, options?: SendOptions): PersistentRequest {
    this.checkSend(data, dest, tag, options);
    const fixed = options && { mode: options.mode };
    return new PersistentHandle(
      this,
      () => this.checkSend(data, dest, tag, undefined),
      () => this.beginSend(data, dest, tag, fixed),
    );
  }

  /** Sets up a receive that `start` runs each time. */
  recvInit(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: NoOptions,
  ): PersistentRequest {
    checkNoOptions('recvInit', options);
    this.checkRecv(into, source, tag);
    return new PersistentHandle(
      this,
      () => this.checkRecv(into, source, tag),
      () => this.beginRecv(into, source, tag),
    );
  }

  /** Pending and unexpected messages, the state of each peer and rail, and the log's state, as text. */
  dump(options?: NoOptions): string {
    checkNoOptions('dump', options);
    return this.stack.pml.dump();
  }

  private checkSend(data: Data, dest: number, tag: number, options: SendOptions | undefined): void {
    checkData(this.stack, data, 'data');
    this.checkDest(dest, tag);
    if (options !== undefined) checkSendOptions(this.stack, options);
  }

  /** For arguments already checked. Undefined when there is nothing to wait for. */
  private startSend(
    data: Data,
    dest: number,
    tag: number,
    options: SendOptions | undefined,
  ): Request | undefined {
    const { pml } = this.stack;
    if (!this.isPlain(dest, options) || pml.sendAtOnce === undefined)
      return this.startInMode(data, dest, tag, options, SendMode.Standard, BUFFER_SIGNATURE);
    return pml.sendAtOnce(data, this.worldRank(dest), this.context, tag, BUFFER_SIGNATURE);
  }

  private beginSend(data: Data, dest: number, tag: number, options: SendOptions | undefined): Handle {
    const { pml, engine } = this.stack;
    const staging = isResizable(data) ? new Staging(data, 'copied') : undefined;
    const payload = staging?.buffer ?? data;
    const batch =
      this.isPlain(dest, options) &&
      pml.trySend !== undefined &&
      pml.trySend(payload, this.worldRank(dest), this.context, tag, BUFFER_SIGNATURE, true);
    const request =
      batch === false
        ? this.startInMode(payload, dest, tag, options, SendMode.Batched, BUFFER_SIGNATURE)
        : batch;
    engine.started();
    const size = elementSize(data);
    const count = (data as Uint8Array).length ?? data.byteLength / size;
    const status = dest === NO_RANK ? undefined : { source: this.rank, tag, bytes: count * size, count };
    return new Handle(this, request, status, size, staging);
  }

  private beginRecv(into: Data, source: number, tag: number): Handle {
    const staging = isResizable(into) ? new Staging(into, 'blank') : undefined;
    const request = this.startRecv(staging?.buffer ?? into, source, tag);
    this.stack.engine.started();
    return new Handle(this, request, undefined, elementSize(into), staging);
  }

  private isPlain(dest: number, options: SendOptions | undefined): boolean {
    return options === undefined && dest >= 0 && this.stack.synchronousSends !== true;
  }

  /** @internal */
  protected startInMode(
    data: Payload,
    dest: number,
    tag: number,
    options: SendOptions | undefined,
    standard: SendMode,
    signature: number,
  ): Request | undefined {
    if (dest === NO_RANK) return undefined;
    if (options?.mode === 'buffered') return this.sendCopy(data, dest, tag, signature);
    return this.post(
      data,
      dest,
      tag,
      options?.mode === 'synchronous' ? SendMode.Synchronous : standard,
      signature,
    );
  }

  private sendCopy(data: Payload, dest: number, tag: number, signature: number): undefined {
    const { stack } = this;
    const copy =
      data instanceof Parts ? new Parts(data.arrays.map((part) => new Uint8Array(part))) : snapshot(data);
    const request = this.post(copy, dest, tag, SendMode.Standard, signature);
    const finish = (): void => {
      // A message that its rank left without receiving is not lost, any more than a short one would be.
      if ((request.error as HawserError | undefined)?.code === 'HAWSER_UNREACHABLE')
        stack.lostSend ??= request.error;
      stack.pml.release(request);
    };
    if (request.done) this.conclude(request);
    else request.onDone = finish;
    stack.engine.poll();
    return undefined;
  }

  private checkRecv(into: Data, source: number, tag: number): void {
    checkData(this.stack, into, 'into');
    this.checkSource(source, tag);
  }

  private recvAtOnce(into: Data, source: number, tag: number, blocking: boolean): Status | undefined {
    const { pml, engine, waiter } = this.stack;
    if (source < 0 || waiter === undefined || pml.recvAtOnce === undefined) return undefined;
    const elementBytes = elementSize(into);
    engine.started();
    const got = pml.recvAtOnce(
      into,
      this.worldRank(source),
      this.context,
      tag,
      BUFFER_SIGNATURE,
      waiter,
      blocking,
    );
    if (got === undefined) return undefined;
    return {
      source: source | 0,
      tag: got.tag,
      bytes: got.length,
      count: wholeElements(got.length, elementBytes),
    };
  }

  private promiseRecv(
    into: Data,
    source: number,
    tag: number,
    options: WaitOptions | undefined,
  ): Promise<Status> {
    const handle = this.beginRecv(into, source, tag);
    if (handle.request === undefined) return promiseNow(this.stack.engine, emptyStatus());
    return this.promiseOf(handle.request, options, 'recv', () => handle.report());
  }

  private blockOnRecv(into: Data, source: number, tag: number, options: WaitOptions | undefined): Status {
    const request = this.startRecv(into, source, tag);
    if (request === undefined) return emptyStatus();
    const elementBytes = elementSize(into);
    this.blockOn(request, options, 'recv');
    return this.finishRecv(request, elementBytes);
  }

  private startRecv(into: Data, source: number, tag: number): Request | undefined {
    if (source === NO_RANK) return undefined;
    return this.stack.pml.recv(into, this.worldRank(source), this.context, tag, BUFFER_SIGNATURE);
  }

  private finishRecv(request: Request, elementBytes: number): Status {
    const status = this.statusOf(request, elementBytes);
    this.conclude(request);
    return status;
  }

  private startExchange(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number,
    recvTag: number,
    options: NoOptions | undefined,
  ): Handle[] {
    checkNoOptions('sendrecv', options);
    this.checkSend(data, dest, tag, undefined);
    this.checkRecv(into, source, recvTag);
    // The receive could otherwise overwrite bytes that have not left yet.
    const outgoing = overlap(data, into) ? snapshot(data) : data;
    return [this.beginRecv(into, source, recvTag), this.beginSend(outgoing, dest, tag, undefined)];
  }

  private probed(envelope: Envelope): ProbeStatus {
    return { source: this.localRank(envelope.peer), tag: envelope.tag, bytes: envelope.length };
  }

  private finishProbe(request: Request): ProbeStatus {
    const status = this.probed(request);
    this.conclude(request);
    return status;
  }
}

function finishExchange(receive: Handle, send: Handle): Status {
  try {
    return receive.report();
  } finally {
    send.report();
  }
}

function nothingProbed(): ProbeStatus {
  return { source: NO_RANK, tag: ANY_TAG, bytes: 0 };
}
