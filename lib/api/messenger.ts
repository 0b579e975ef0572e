// A communicator's messages between two ranks. Every send goes through `post`, and every receive through `expect`.
import { claim, type HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { checkArrayType } from '../comm/array-type.js';
import { siteOf, throwIfFailed } from '../comm/call-sites.js';
import {
  checkData,
  checkRank,
  checkSendOptions,
  checkTag,
  checkWaitOptions,
  checkWritable,
  NO_RANK,
  type SendOptions,
  type WaitOptions,
} from '../comm/checks.js';
import type { Member } from '../comm/member.js';
import { type Pending, pendingOf, refused } from '../comm/pending.js';
import type { Stack } from '../comm/stack.js';
import { fromMessage, toMessage } from '../values/message.js';
import { type Convertor, convertorOf, type Data, duplicate } from '../data/convertor.js';
import type { ConvertorCache } from '../data/convertor-cache.js';
import { overlap } from '../data/overlap.js';
import { Staging } from '../data/staging.js';
import type { ArrayType, TypedArray } from '../data/typed-array.js';
import type { Engine } from '../engine/engine.js';
import { allDone, DONE } from '../pml/operation.js';
import { ANY_SOURCE, ANY_TAG, BUFFER_SIGNATURE, type Pml, SendMode, VALUE_SIGNATURE } from '../pml/pml.js';
import type { Envelope, Request } from '../pml/request.js';
import { decode, encode, giveBack } from '../values/codec.js';
import { Handle, PersistentHandle } from './handles.js';
import { blockWithin, describeWait, limitWait } from './patience.js';
import { receivedArray } from './received-array.js';
import {
  emptyStatus,
  type ProbeStatus,
  type Received,
  type ReceivedArray,
  type Status,
  statusOf,
} from './status.js';

export class Messenger {
  private readonly stack: Stack;
  private readonly pml: Pml;
  private readonly engine: Engine;
  private readonly convertors: ConvertorCache;

  constructor(private readonly member: Member) {
    this.stack = member.stack;
    this.pml = member.stack.pml;
    this.engine = member.stack.engine;
    this.convertors = member.stack.convertors;
  }

  send(data: Data, dest: number, tag: number, options: SendOptions | undefined): Promise<void> {
    try {
      const source = this.convertorFor(data, 'data');
      this.checkDest(dest, tag, options);
      if (source.resizable) return this.promiseSent(this.startSend(dest, tag, options, source));
      return this.promiseSend(this.post(source, dest, tag, options, SendMode.Standard, BUFFER_SIGNATURE));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  sendSync(data: Data, dest: number, tag: number, options: SendOptions | undefined): void {
    const source = this.convertorFor(data, 'data');
    this.checkDest(dest, tag, options);
    this.blockOnSend(this.post(source, dest, tag, options, SendMode.Attended, BUFFER_SIGNATURE));
  }

  isend(data: Data, dest: number, tag: number, options: SendOptions | undefined): Handle {
    const source = this.convertorFor(data, 'data');
    this.checkDest(dest, tag, options);
    return this.startSend(dest, tag, options, source);
  }

  recv(into: Data, source: number, tag: number, options: WaitOptions | undefined): Promise<Status> {
    try {
      if (options !== undefined) checkWaitOptions(this.stack, options, false);
      const handle = this.irecv(into, source, tag, undefined);
      if (handle.request === undefined) return this.engine.resolved(handle.report());
      return this.promiseWithin(handle.request, options, 'recv', handle.report.bind(handle));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  recvSync(into: Data, source: number, tag: number, options: WaitOptions | undefined): Status {
    if (options !== undefined) checkWaitOptions(this.stack, options, true);
    const target = this.targetFor(into);
    this.checkSource(source, tag);
    return this.blockOnRecv(this.expect(target, source, tag, BUFFER_SIGNATURE), target, options);
  }

  irecv(into: Data, source: number, tag: number, options: NoOptions | undefined): Handle {
    if (options !== undefined) checkNoOptions('irecv', options);
    const target = this.targetFor(into);
    this.checkSource(source, tag);
    return this.startRecv(source, tag, target);
  }

  sendInit(data: Data, dest: number, tag: number, options: SendOptions | undefined): PersistentHandle {
    this.checkDest(dest, tag, options);
    const fixed = options && { mode: options.mode };
    return new PersistentHandle(
      this.member,
      this.convertorFor.bind(this, data, 'data'),
      this.startSend.bind(this, dest, tag, fixed),
    );
  }

  recvInit(into: Data, source: number, tag: number, options: NoOptions | undefined): PersistentHandle {
    checkNoOptions('recvInit', options);
    this.checkSource(source, tag);
    return new PersistentHandle(
      this.member,
      this.targetFor.bind(this, into),
      this.startRecv.bind(this, source, tag),
    );
  }

  sendrecv(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number,
    recvTag: number,
    options: NoOptions | undefined,
  ): Promise<Status> {
    try {
      const target = this.targetFor(into);
      const outgoing = this.checkExchange(data, dest, target, source, tag, recvTag, options);
      const send = this.startSend(dest, tag, undefined, outgoing);
      const receive = this.startRecv(source, recvTag, target);
      return this.engine.promise(
        send.request === undefined ? (receive.request ?? DONE) : allDone([receive.request, send.request]),
        reportExchange.bind(undefined, send, receive),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  sendrecvSync(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number,
    recvTag: number,
    options: NoOptions | undefined,
  ): Status {
    const target = this.targetFor(into);
    const outgoing = this.checkExchange(data, dest, target, source, tag, recvTag, options);
    const send = this.post(outgoing, dest, tag, undefined, SendMode.Attended, BUFFER_SIGNATURE);
    try {
      return this.blockOnRecv(this.expect(target, source, recvTag, BUFFER_SIGNATURE), target, undefined);
    } finally {
      this.blockOnSend(send);
    }
  }

  probe(source: number, tag: number, options: WaitOptions | undefined): Promise<ProbeStatus> {
    try {
      const request = this.startProbe(source, tag, options, false);
      if (request === undefined) return this.engine.resolved(nothingProbed());
      return this.promiseWithin(request, options, 'probe', this.probeDone.bind(this, request));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  probeSync(source: number, tag: number, options: WaitOptions | undefined): ProbeStatus {
    const request = this.startProbe(source, tag, options, true);
    return request === undefined ? nothingProbed() : this.probed(this.blockOn(request, options, 'probe'));
  }

  iprobe(source: number, tag: number, options: NoOptions | undefined): ProbeStatus | undefined {
    if (options !== undefined) checkNoOptions('iprobe', options);
    this.checkSource(source, tag);
    if (source === NO_RANK) return nothingProbed();
    this.engine.poll();
    const envelope = this.pml.iprobe(this.member.worldRank(source), this.member.context, tag);
    if (envelope !== undefined) return this.probed(envelope);
    this.engine.foundNothing();
    return undefined;
  }

  sendValue(value: unknown, dest: number, tag: number, options: SendOptions | undefined): Pending<void> {
    try {
      return pendingOf(this.stack, this.postValue(value, dest, tag, options) ?? DONE, throwIfFailed);
    } catch (error) {
      return refused(this.stack, error);
    }
  }

  sendValueSync(value: unknown, dest: number, tag: number, options: SendOptions | undefined): void {
    this.blockOnSend(this.postValue(value, dest, tag, options));
  }

  recvValue<T>(source: number, tag: number, options: WaitOptions | undefined): Pending<Received<T>> {
    try {
      const request = this.expectWhole(source, tag, VALUE_SIGNATURE, options, false);
      return this.pendingWithin(request, options, 'recvValue', (this.received<T>).bind(this, request));
    } catch (error) {
      return refused(this.stack, error);
    }
  }

  recvValueSync<T>(source: number, tag: number, options: WaitOptions | undefined): Received<T> {
    const request = this.expectWhole(source, tag, VALUE_SIGNATURE, options, true);
    return this.received(request && this.blockOn(request, options, 'recvValue'));
  }

  recvArray<T extends TypedArray>(
    type: ArrayType<T>,
    source: number,
    tag: number,
    options: WaitOptions | undefined,
  ): Pending<ReceivedArray<T>> {
    try {
      checkArrayType(this.stack, type);
      const request = this.expectWhole(source, tag, BUFFER_SIGNATURE, options, false);
      const finish = (receivedArray<T>).bind(undefined, this.member, type, request);
      return this.pendingWithin(request, options, 'recvArray', finish);
    } catch (error) {
      return refused(this.stack, error);
    }
  }

  recvArraySync<T extends TypedArray>(
    type: ArrayType<T>,
    source: number,
    tag: number,
    options: WaitOptions | undefined,
  ): ReceivedArray<T> {
    checkArrayType(this.stack, type);
    const request = this.expectWhole(source, tag, BUFFER_SIGNATURE, options, true);
    return receivedArray(this.member, type, request && this.blockOn(request, options, 'recvArray'));
  }

  private targetFor(into: Data): Convertor {
    const target = this.convertorFor(into, 'into');
    if (target.scatter !== undefined) checkWritable(this.stack, target, 'into');
    return target;
  }

  private convertorFor(data: Data, name: string): Convertor {
    const known = this.convertors.find(data);
    if (known !== undefined && known.intact()) return known;
    checkData(this.stack, data, name);
    return this.convertors.add(data);
  }

  /** Whether these are a rank and a tag, on a communicator that may be used. If not, they may still be NO_RANK or wildcards. */
  private arePlain(rank: number, tag: number): boolean {
    const { member } = this;
    return (
      typeof rank === 'number' &&
      (rank & 0x7fffffff) === rank &&
      rank < member.size &&
      typeof tag === 'number' &&
      (tag & 0x7fffffff) === tag &&
      !member.freed &&
      !this.stack.finalized
    );
  }

  private checkDest(dest: number, tag: number, options: SendOptions | undefined): void {
    if (!this.arePlain(dest, tag)) {
      this.member.checkUsable();
      if (dest !== NO_RANK) checkRank(this.stack, dest, this.member.size, 'dest');
      checkTag(this.stack, tag);
    }
    if (options !== undefined) checkSendOptions(this.stack, options);
  }

  private checkSource(source: number, tag: number): void {
    if (this.arePlain(source === ANY_SOURCE ? 0 : source, tag === ANY_TAG ? 0 : tag)) return;
    this.member.checkUsable();
    if (source !== ANY_SOURCE && source !== NO_RANK)
      checkRank(this.stack, source, this.member.size, 'source');
    if (tag !== ANY_TAG) checkTag(this.stack, tag);
  }

  /** Gives what to send. */
  private checkExchange(
    data: Data,
    dest: number,
    target: Convertor,
    source: number,
    tag: number,
    recvTag: number,
    options: NoOptions | undefined,
  ): Convertor {
    if (options !== undefined) checkNoOptions('sendrecv', options);
    const outgoing = this.convertorFor(data, 'data');
    this.checkDest(dest, tag, undefined);
    this.checkSource(source, recvTag);
    // The receive could otherwise overwrite bytes that have not left yet.
    return overlap(outgoing, target) ? duplicate(outgoing) : outgoing;
  }

  /** Undefined when there is nothing to wait for. */
  private post(
    data: Convertor,
    dest: number,
    tag: number,
    options: SendOptions | undefined,
    standard: SendMode,
    signature: number,
  ): Request | undefined {
    if (dest === NO_RANK) return undefined;
    const mode = options?.mode;
    if (mode === 'buffered') return this.postCopy(data, dest, tag, signature);
    const { member } = this;
    const synchronous = mode === 'synchronous' || this.stack.synchronousSends;
    // As `asSize` explains, ranks and tags go on as small integers.
    const request = this.pml.send(
      data,
      member.worldRank(dest | 0),
      member.context,
      tag | 0,
      signature,
      synchronous ? SendMode.Synchronous : standard,
      0,
    );
    if (request !== undefined) this.stack.sites?.note(request, member.context);
    return request;
  }

  private postCopy(data: Convertor, dest: number, tag: number, signature: number): undefined {
    const request = this.post(duplicate(data), dest, tag, undefined, SendMode.Standard, signature);
    if (request?.done) succeeded(request);
    // A message that its rank left without receiving is not lost, any more than a short one would be.
    else
      request?.watch(() => {
        if ((request.error as HawserError | undefined)?.code === 'HAWSER_UNREACHABLE')
          this.stack.lostSend ??= claim(request.error, siteOf(request));
      });
    this.engine.poll();
    return undefined;
  }

  private postValue(
    value: unknown,
    dest: number,
    tag: number,
    options: SendOptions | undefined,
  ): Request | undefined {
    this.checkDest(dest, tag, options);
    if (dest === NO_RANK) return undefined;
    const encoded = encode(value);
    const request = this.post(toMessage(encoded), dest, tag, options, SendMode.Standard, VALUE_SIGNATURE);
    if (request === undefined) giveBack(value, encoded);
    else request.whenDone(giveBack.bind(undefined, value, encoded));
    return request;
  }

  private startSend(dest: number, tag: number, options: SendOptions | undefined, source: Convertor): Handle {
    const staging = source.resizable ? new Staging(source, 'copied') : undefined;
    const request = this.post(
      staging === undefined ? source : convertorOf(staging.buffer),
      dest,
      tag,
      options,
      SendMode.Burst,
      BUFFER_SIGNATURE,
    );
    this.engine.started();
    const status =
      dest === NO_RANK ? undefined : statusOf(this.member.rank, tag | 0, source.length, source.elementBytes);
    return new Handle(this.member, request, status, source, staging);
  }

  private promiseSend(request: Request | undefined): Promise<void> {
    return request === undefined
      ? this.engine.resolved(undefined)
      : this.engine.promise(request, throwIfFailed);
  }

  private promiseSent(handle: Handle): Promise<void> {
    return this.engine.promise(allDone([handle.request]), () => void handle.report());
  }

  private blockOnSend(request: Request | undefined): void {
    if (request === undefined) this.engine.started();
    else this.blockOn(request, undefined, 'send');
  }

  private expect(
    into: Convertor | undefined,
    source: number,
    tag: number,
    signature: number,
  ): Request | undefined {
    if (source === NO_RANK) return undefined;
    const { member } = this;
    const request = this.pml.recv(into, member.worldRank(source | 0), member.context, tag | 0, signature);
    this.stack.sites?.note(request, member.context);
    return request;
  }

  /** A receive that allocates its memory when it matches. */
  private expectWhole(
    source: number,
    tag: number,
    signature: number,
    options: WaitOptions | undefined,
    blocking: boolean,
  ): Request | undefined {
    if (options !== undefined) checkWaitOptions(this.stack, options, blocking);
    this.checkSource(source, tag);
    return this.expect(undefined, source, tag, signature);
  }

  private startRecv(source: number, tag: number, target: Convertor): Handle {
    const staging = target.resizable ? new Staging(target, 'blank') : undefined;
    const request = this.expect(
      staging === undefined ? target : convertorOf(staging.buffer),
      source,
      tag,
      BUFFER_SIGNATURE,
    );
    this.engine.started();
    return new Handle(this.member, request, undefined, target, staging);
  }

  private blockOnRecv(
    request: Request | undefined,
    target: Convertor,
    options: WaitOptions | undefined,
  ): Status {
    if (request === undefined) return emptyStatus();
    this.blockOn(request, options, 'recv');
    return statusOf(this.member.localRank(request.peer), request.tag, request.length, target.elementBytes);
  }

  private startProbe(
    source: number,
    tag: number,
    options: WaitOptions | undefined,
    blocking: boolean,
  ): Request | undefined {
    if (options !== undefined) checkWaitOptions(this.stack, options, blocking);
    this.checkSource(source, tag);
    if (source === NO_RANK) return undefined;
    const request = this.pml.probe(this.member.worldRank(source), this.member.context, tag);
    this.stack.sites?.note(request, this.member.context);
    return request;
  }

  /** Blocks until a request is done, or withdrawn as `options` ask. Throws its error. */
  private blockOn(request: Request, options: WaitOptions | undefined, what: string): Request {
    request.held = true;
    if (options === undefined) this.engine.block(request);
    else blockWithin(this.stack, request, options, describeWait(what, request), this.withdrawal(request));
    return succeeded(request);
  }

  /** The promise form of `blockOn`. */
  private promiseWithin<T>(
    request: Request,
    options: WaitOptions | undefined,
    what: string,
    finish: () => T,
  ): Promise<T> {
    if (options !== undefined) this.limit(request, options, what);
    return this.engine.promise(request, finish, options !== undefined);
  }

  private pendingWithin<T>(
    request: Request | undefined,
    options: WaitOptions | undefined,
    what: string,
    finish: () => T,
  ): Pending<T> {
    if (request !== undefined && options !== undefined) this.limit(request, options, what);
    return pendingOf(this.stack, request ?? DONE, finish, options !== undefined);
  }

  private limit(request: Request, options: WaitOptions, what: string): void {
    limitWait(this.stack, request, options, describeWait(what, request), this.withdrawal(request));
  }

  private withdrawal(request: Request): (reason: Error) => void {
    return (reason) => this.pml.cancel(request, reason);
  }

  private probeDone(request: Request): ProbeStatus {
    return this.probed(succeeded(request));
  }

  private probed({ peer, tag, length }: Envelope): ProbeStatus {
    return { source: this.member.localRank(peer), tag, bytes: length };
  }

  private received<T>(request: Request | undefined): Received<T> {
    if (request === undefined) return { value: undefined as T, source: NO_RANK, tag: ANY_TAG };
    const { data, peer, tag } = succeeded(request);
    const value = decode(fromMessage(data!.parts!)) as T;
    this.stack.slab.giveBack(data!.bytes);
    return { value, source: this.member.localRank(peer), tag };
  }
}

function reportExchange(send: Handle, receive: Handle): Status {
  try {
    return receive.report();
  } finally {
    send.report();
  }
}

function succeeded(request: Request): Request {
  throwIfFailed(request);
  return request;
}

function nothingProbed(): ProbeStatus {
  return { source: NO_RANK, tag: ANY_TAG, bytes: 0 };
}
