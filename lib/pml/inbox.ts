import type { Lane } from '../bml/lane.js';
import { copyBytes, NO_BYTES } from '../base/bytes.js';
import { Parts } from '../data/convertor.js';
import { MAX_BUNDLED } from './bundle.js';
import type { Core, PmlHooks } from './core.js';
import { IdTable } from './id-table.js';
import type { Matchers, PostedQueue } from './matching.js';
import { Message } from './message.js';
import { tableBytes } from './offer.js';
import type { Peer } from './peer.js';
import { BUFFER_SIGNATURE, VALUE_SIGNATURE } from './pml.js';
import { Pull } from './pull.js';
import { type PooledRequest, Stage } from './request.js';
import { SequenceTracker } from './sequence-tracker.js';
import { Flag, Kind, KIND_MASK, unwrap, VFRAG_WINDOW, Word } from './wire.js';

/** The messages that one peer is sending to this rank: their order, their matching and their credit. */
export class Inbox {
  /** The envelopes that have arrived. They are matched in order, up to its first gap. */
  readonly envelopes: SequenceTracker;
  private readonly early: Map<number, Message> = new Map();
  /** By the message number on the wire. */
  private readonly pulls: IdTable<Pull> = new IdTable();
  /** Left by the peer's earlier incarnations, by `orphanKey`. */
  orphans: Map<string, Message> | undefined = undefined;
  /** Holds the next envelope, and is reused if that matches at once. */
  private spare: Message = new Message(this);

  constructor(
    private readonly core: Core,
    private readonly matchers: Matchers,
    private readonly peer: Peer,
  ) {
    this.envelopes = new SequenceTracker(core.options.firstSequence ?? 0);
  }

  get idle(): boolean {
    return this.pulls.size === 0;
  }

  pull(word: number): Pull | undefined {
    return this.pulls.get(word);
  }

  receiving(): PooledRequest[] {
    const waiting = [...(this.orphans?.values() ?? [])].flatMap(({ request }) => request ?? []);
    return [...this.pulls.toArray().map(({ request }) => request), ...waiting];
  }

  /**
   * A short cut for the commonest frame: a standard eager message, next in order, that fits a receive already posted.
   * False, with nothing changed, for any other.
   */
  deliverAtOnce(words: Int32Array, at: number, bytes: Uint8Array, offset: number, length: number): boolean {
    if (!this.isNext(words[at + Word.Message])) return false;
    const { receives } = this.matchers.of(words[at + Word.Context]);
    return this.fillAtOnce(
      receives,
      words[at + Word.Tag],
      words[at + Word.Signature],
      words[at + Word.Stamp],
      bytes,
      offset,
      length,
    );
  }

  isNext(id: number): boolean {
    const { envelopes } = this;
    return id === (envelopes.next | 0) && envelopes.runs.length === 0;
  }

  /** The rest of `deliverAtOnce`, for the message that is next. */
  fillAtOnce(
    receives: PostedQueue,
    tag: number,
    signature: number,
    stamp: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    const request = tag < 0 ? undefined : receives.find(this.peer.rank, tag);
    if (request === undefined || request.signature !== signature) return false;
    const { contiguous } = request;
    if (request.convertor !== contiguous || length > contiguous.length || !contiguous.intact()) return false;
    // Before the hook, which replaces it. A receive that stays unmatched makes no use of it.
    request.stamp = stamp;
    if (this.core.hooks?.matchAtOnce(request, stamp) === false) return false;

    this.envelopes.next++;
    receives.remove(request);
    request.stage = Stage.Committed;
    request.peer = this.peer.rank;
    request.tag = tag;
    request.length = length;
    copyBytes(bytes, offset, contiguous.bytes, 0, length);
    this.returnCredit(length);
    request.complete();
    return true;
  }

  /** False if it is malformed. */
  envelope(
    lane: Lane,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    const message = this.spare;
    const flags = words[at + Word.Kind];
    message.peer = this.peer.rank;
    message.id = words[at + Word.Message];
    message.context = words[at + Word.Context];
    message.tag = words[at + Word.Tag];
    message.signature = words[at + Word.Signature];
    message.stamp = words[at + Word.Stamp];
    message.awaited = (flags & Flag.Synchronous) !== 0;
    message.length = length;
    message.bytes = bytes;
    message.offset = offset;
    message.offer = message.partLengths = undefined;
    if (message.tag < 0) return false;
    if ((flags & KIND_MASK) === Kind.Rendezvous) {
      if (!this.readOffer(message, flags, lane)) return false;
    } else if (flags & Flag.Parted && !this.readParts(message)) return false;

    const { envelopes } = this;
    const number = envelopes.next;
    if (message.id !== (number | 0)) return this.holdEarly(message);
    envelopes.add(number);
    this.dispatch(message);
    for (let next = number + 1; next < envelopes.next && this.peer.open; next++) {
      const waiting = this.early.get(next)!;
      this.early.delete(next);
      this.dispatch(waiting);
    }
    return true;
  }

  /** Gives a message to the receive that it has matched. */
  deliver(message: Message, request: PooledRequest): void {
    const wanted = request.signature;
    adopt(request, message);
    this.core.hooks?.matched(request);
    request.signature = wanted;
    if (message.orphaned) message.request = request;
    else this.fill(message, request);
  }

  /** The end of a pull. */
  pulled(pull: Pull, failure: Error | undefined, bytesRead: number): void {
    const { message, request } = pull;
    this.pulls.remove(pull);
    this.peer.sendControl(Kind.Finished, message.id, bytesRead, 0);
    request.complete(failure);
  }

  /** Drops a message that no receive will take. */
  discard(message: Message, flags: number): void {
    if (message.awaited && !message.orphaned) this.peer.sendControl(Kind.Finished | flags, message.id, 0, 0);
    this.consume(message);
  }

  /** Fails the receives that are under way. */
  close(error: Error): void {
    for (const pull of this.takePulls()) pull.close(() => pull.request.complete(error));
    for (const { request } of this.orphans?.values() ?? []) request?.complete(error);
    this.orphans = undefined;
  }

  /** What the peer's next incarnation must send again: each message that its death has left unfinished. */
  orphan(unexpected: readonly Message[]): Map<string, Message> {
    const orphans = this.orphans ?? new Map<string, Message>();
    this.orphans = undefined;
    const abandoned = unexpected.filter((message) => message.awaited && !message.orphaned);
    for (const pull of this.takePulls()) {
      // The writer is dead, so no put can land however long revoking takes.
      pull.close(() => undefined);
      pull.message.request = pull.request;
      abandoned.push(pull.message);
    }
    for (const message of abandoned) {
      this.consume(message);
      message.orphaned = true;
      orphans.set(orphanKey(message), message);
    }
    return orphans;
  }

  detached({ tag }: PooledRequest): Error {
    const problem = `the buffer of a receive from rank ${this.peer.rank} with tag ${tag} was transferred or shrunk before it was filled`;
    return this.core.error('HAWSER_BUFFER_DETACHED', problem);
  }

  lostBySender({ peer, tag }: Message): Error {
    const problem = `rank ${peer} transferred or shrank the buffer of its message with tag ${tag} while sending it`;
    return this.core.error('HAWSER_BUFFER_DETACHED', problem);
  }

  private takePulls(): Pull[] {
    const pulls = this.pulls.toArray();
    this.pulls.clear();
    this.early.clear();
    return pulls;
  }

  private readOffer(message: Message, flags: number, lane: Lane): boolean {
    message.offer = this.peer.offers.decode(message.bytes, message.offset, message.length, flags, lane);
    if (message.offer === undefined) return false;
    message.length = message.offer.partLengths.reduce((sum, length) => sum + length, 0);
    message.partLengths = message.offer.partLengths;
    message.awaited = (flags & Flag.Failed) === 0;
    message.bytes = NO_BYTES;
    return Number.isSafeInteger(message.length);
  }

  private readParts(message: Message): boolean {
    const lengths = this.peer.offers.decodeLengths(message.bytes, message.offset, message.length);
    if (lengths === undefined) return false;
    message.partLengths = lengths;
    message.offset += tableBytes(lengths.length);
    message.length -= tableBytes(lengths.length);
    return message.length === lengths.reduce((sum, length) => sum + length, 0);
  }

  private holdEarly(message: Message): boolean {
    const number = unwrap(message.id, this.envelopes.next);
    if (number - this.envelopes.next > VFRAG_WINDOW * MAX_BUNDLED || !this.envelopes.add(number))
      return false;
    this.keep(message);
    this.early.set(number, message);
    return true;
  }

  /** Makes a message outlive the frame that brought it. */
  private keep(message: Message): void {
    if (message !== this.spare) return;
    this.spare = new Message(this);
    if (message.offer !== undefined) return;
    message.bytes = this.core.buffers.copy(message.bytes, message.offset, message.length);
    message.offset = 0;
    message.copied = true;
  }

  private dispatch(message: Message): void {
    if (this.core.hooks !== undefined && !this.admit(message, this.core.hooks)) return;
    const matcher = this.matchers.of(message.context);
    const request = matcher.receives.find(message.peer, message.tag);
    if (request !== undefined) {
      matcher.receives.remove(request);
      return this.deliver(message, request);
    }
    if (this.core.leaving) return this.discard(message, Flag.Failed);
    this.keep(message);
    matcher.unexpected.add(message);
    if (matcher.probes.empty) return;

    const probes = [];
    for (let probe; (probe = matcher.probes.find(message.peer, message.tag)); probes.push(probe)) {
      matcher.probes.remove(probe);
      adopt(probe, message);
      this.core.hooks?.matched(probe);
    }
    for (const probe of probes) probe.complete();
  }

  /** False if the message is a repeat, which is then dealt with. */
  private admit(message: Message, hooks: PmlHooks): boolean {
    const stamp = hooks.admit(message.peer, message.context, message.tag, message.stamp);
    message.stamp = stamp >= 0 ? stamp : -1 - stamp;
    if (stamp >= 0) return true;
    const orphan = this.orphans?.get(orphanKey(message));
    if (orphan === undefined) this.discard(message, 0);
    else this.revive(orphan, message);
    return false;
  }

  private revive(orphan: Message, repeat: Message): void {
    this.orphans!.delete(orphanKey(orphan));
    if (this.orphans!.size === 0) this.orphans = undefined;
    this.keep(repeat);
    const { id, length, signature, awaited, bytes, offset, copied, offer, partLengths } = repeat;
    Object.assign(orphan, {
      id,
      length,
      signature,
      awaited,
      bytes,
      offset,
      copied,
      offer,
      partLengths,
      inbox: this,
      orphaned: false,
    });
    const { request } = orphan;
    if (request === undefined) return;
    // A value can serialise to other lengths the second time.
    if (request.parts !== undefined) request.convertor = request.parts = undefined;
    this.fill(orphan, request);
  }

  private fill(message: Message, request: PooledRequest): void {
    const { convertor } = request;
    const fits =
      message.signature === request.signature &&
      convertor !== undefined &&
      message.length <= convertor.length;
    const lost = message.offer !== undefined && !message.awaited;
    const error = lost
      ? this.lostBySender(message)
      : fits && convertor.intact()
        ? undefined
        : this.prepareUnusual(message, request);
    request.signature = message.signature;
    request.length = message.length;
    if (message.offer !== undefined && error === undefined) return this.startPull(message, request);

    if (error === undefined) request.convertor!.unpack(0, message.bytes, message.offset, message.length);
    if (message.awaited) this.peer.sendControl(Kind.Finished, message.id, 0, 0);
    this.consume(message);
    request.complete(error);
  }

  private startPull(message: Message, request: PooledRequest): void {
    if (this.peer.gone !== undefined) return request.complete(this.peer.gone);
    this.keep(message);
    const pull = new Pull(this.peer, request, message);
    this.pulls.add(pull);
    // Not started here, because a Sync call has yet to say that it holds the buffer.
    this.core.schedule(pull);
  }

  /** Allocates for a receive that has no buffer, or says why the message cannot be received. */
  private prepareUnusual(message: Message, request: PooledRequest): Error | undefined {
    const what = `the message from rank ${message.peer} with tag ${message.tag}`;
    if (message.signature !== request.signature) {
      const problem = `${what} is ${kindOf(message.signature)}, but it was received as ${kindOf(request.signature)}`;
      return this.core.error('HAWSER_TYPE_MISMATCH', problem);
    }
    if (request.convertor === undefined) return this.allocate(message, request, what);
    if (!request.convertor.intact()) return this.detached(request);
    return this.core.error(
      'HAWSER_TRUNCATED',
      `${what} has ${message.length} bytes, but the buffer holds ${request.convertor.length}`,
    );
  }

  private allocate(message: Message, request: PooledRequest, what: string): Error | undefined {
    try {
      request.parts = (message.partLengths ?? [message.length]).map((length) => new Uint8Array(length));
    } catch {
      return this.core.error(
        'HAWSER_SYSTEM',
        `there is no memory for the ${message.length} bytes of ${what}`,
      );
    }
    request.convertor = request.contiguous.bind(new Parts(request.parts));
    return undefined;
  }

  /** Lets go of an eager payload, and gives its credit back. */
  private consume(message: Message): void {
    if (message.offer !== undefined || message.orphaned) return;
    if (message.copied) this.core.buffers.recycle(message.bytes);
    message.bytes = NO_BYTES;
    message.copied = false;
    this.returnCredit(message.length);
  }

  private returnCredit(length: number): void {
    if (this.peer.credit.giveBack(length)) this.peer.sendControl(Kind.Credit, 0, 0, 0);
  }
}

/** Makes a matched request show its message's envelope. */
export function adopt(request: PooledRequest, message: Message): void {
  request.stage = Stage.Committed;
  request.peer = message.peer;
  request.tag = message.tag;
  request.signature = message.signature;
  request.stamp = message.stamp;
  request.length = message.length;
}

function orphanKey({ context, stamp }: Message): string {
  return `${context} ${stamp}`;
}

function kindOf(signature: number): string {
  if (signature === BUFFER_SIGNATURE) return 'a buffer';
  return signature === VALUE_SIGNATURE
    ? 'a value'
    : `part of collective call ${(signature >>> 0).toString(16)}`;
}
