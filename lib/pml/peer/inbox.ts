import { asSize, MAX_VIEW_BYTES, NO_BYTES } from '../../base/bytes.js';
import { IdTable } from '../../base/id-table.js';
import { unfilled } from '../../base/slab.js';
import { convertorOf, convertorOfParts } from '../../data/convertor.js';
import type { Channel } from '../channel.js';
import { Admission, type Core } from '../core.js';
import type { Matcher, Matchers } from '../match/matchers.js';
import { Message, type MessageHolder } from '../match/message.js';
import { type PartTable, tableBytes } from '../part-table.js';
import { BUFFER_SIGNATURE, VALUE_SIGNATURE } from '../pml.js';
import { Quota } from '../quotas.js';
import { readKeys } from '../rendezvous/keys.js';
import { ReadChecks } from '../rendezvous/read-check.js';
import { type ReceiveHost, RendezvousReceive } from '../rendezvous/receive.js';
import type { Transfers } from '../rendezvous/transfers.js';
import type { Request } from '../request.js';

import { Flag, Kind, KindWord, Limit, Word } from '../wire.js';
import type { Orphans } from './orphans.js';

/** The messages that one peer is sending to this rank: their order, their matching and their credit. */
export class Inbox implements MessageHolder, ReceiveHost {
  /** The matched messages whose bodies are on their way, by their number on the wire. */
  readonly fetching: IdTable<RendezvousReceive> = new IdTable();
  readonly readChecks: ReadChecks = new ReadChecks();
  private readonly core: Core;
  /** The wire's number of the next envelope in order. */
  nextId: number;
  /** The envelopes that have overtaken that one. */
  private early: IdTable<Message> | undefined = undefined;
  /** Holds the next envelope, and is reused if that matches at once. */
  private spare: Message;
  /** What the copies of eager messages cost, and how many RTSs have yet to be refused or fetched. */
  private keptBytes: number = 0;
  private envelopes: number = 0;

  constructor(
    readonly channel: Channel,
    readonly transfers: Transfers,
    private readonly matchers: Matchers,
    private readonly table: PartTable,
    private readonly orphans: Orphans,
    readonly isSending: () => boolean,
  ) {
    this.core = channel.core;
    this.nextId = channel.core.options.firstSequence | 0;
    this.spare = new Message(channel.rank, this);
  }

  /** An eager frame or an RTS. False if it took the last receive of its context, so that the next had better wait in its rail. */
  envelope(words: Int32Array, at: number, bytes: Uint8Array, offset: number, length: number): boolean {
    const message = this.spare;
    const kind = words[at + Word.Kind];
    message.id = words[at + Word.Message];
    message.context = words[at + Word.Context];
    message.tag = words[at + Word.Tag];
    message.signature = words[at + Word.Signature];
    message.stamp = words[at + Word.Stamp];
    message.length = length;
    message.bytes = bytes;
    message.offset = offset;
    if (kind !== Kind.Eager || message.tag < 0 || message.id !== this.nextId || this.early !== undefined) {
      if (!this.unusualEnvelope(message, kind)) this.core.counters.malformed++;
      return true;
    }
    return this.match(message);
  }

  /** The one way in which a message reaches its receive. */
  fill(message: Message, request: Request): void {
    const { data } = request;
    const fits =
      data !== undefined && message.length <= data.length && message.signature === request.signature;
    const error = fits && data.intact() ? undefined : this.prepareBuffer(message, request);
    if (message.rts !== undefined) return this.fetch(message, request, error);
    if (error === undefined) request.data!.unpack(0, message.bytes, message.offset, message.length);
    this.discard(message, 0);
    request.complete(error);
  }

  discard(message: Message, flags: number): void {
    if (message.awaited) this.channel.sendControl(Kind.Fin | flags, message.id, 0, 0);
    if (message.rts !== undefined) return this.endRendezvous(message.id);
    if (message.copied) this.dropCopy(message);
    this.channel.giveBack(message.length);
  }

  received(receive: RendezvousReceive): void {
    this.fetching.remove(receive);
    this.endRendezvous(receive.id);
  }

  checksum(id: number, checksum: number): void {
    this.readChecks.expect(id, checksum, this.nextId);
    this.core.ration(this.readChecks.size, Quota.Records, 'checksums');
    this.fetching.get(id)?.service();
  }

  /** Ends all fetching. `closed` hears of each once nothing can write to its buffer. */
  close(closed: (receive: RendezvousReceive) => void): RendezvousReceive[] {
    const receives = this.fetching.toArray();
    this.fetching.clear();
    this.early = undefined;
    // The old one shows the last frame, and so would keep its rail's memory.
    this.spare = new Message(this.channel.rank, this);
    for (const receive of receives) receive.close(() => closed(receive));
    return receives;
  }

  private endRendezvous(id: number): void {
    this.envelopes--;
    this.readChecks.end(id);
  }

  private dropCopy(message: Message): void {
    this.keptBytes -= costOf(message);
    this.core.buffers.recycle(message.bytes);
    message.copied = false;
  }

  /** Matches the envelope that is next in order. */
  private match(message: Message): boolean {
    const { hooks } = this.core;
    this.nextId = (this.nextId + 1) | 0;
    if (hooks !== undefined && hooks.admit(message) === Admission.Repeat) return this.repeated(message);
    const matcher = this.matchers.of(message.context);
    const request = matcher.receives.take(message.peer, message.tag);
    if (request === undefined) return this.unexpected(message, matcher);
    request.adopt(message);
    hooks?.matched(request);
    this.fill(message, request);
    return !matcher.receives.empty;
  }

  private unexpected(message: Message, matcher: Matcher): true {
    this.core.ration(this.matchers.unopened, Quota.Contexts, 'unknown contexts');
    if (this.core.leaving) {
      this.core.onRefused?.(message);
      this.discard(message, Flag.Failed);
      return true;
    }
    this.keep(message);
    matcher.unexpected.add(message);
    if (matcher.listener !== undefined) this.core.schedule(matcher.listener);
    matcher.onUnexpected?.(message.peer);
    if (matcher.probes.empty) return true;
    const probes = [];
    for (let probe; (probe = matcher.probes.take(message.peer, message.tag)); probes.push(probe)) {
      probe.adopt(message);
      this.core.hooks?.matched(probe);
    }
    for (const probe of probes) probe.complete();
    return true;
  }

  private repeated(message: Message): true {
    if (!this.orphans.awaits(message)) {
      this.discard(message, 0);
      return true;
    }
    this.keep(message);
    this.orphans.revive(message);
    return true;
  }

  /** False if it is malformed. */
  private unusualEnvelope(message: Message, kind: number): boolean {
    // The spare stays plain, so that a plain envelope need not reset it.
    this.spare = new Message(message.peer, this);
    message.awaited = (kind & Flag.Synchronous) !== 0;
    const isRts = (kind & KindWord.Mask) === Kind.Rts;
    if (message.tag < 0 || ((isRts || kind & Flag.Parted) && !this.readParts(message, kind, isRts)))
      return false;
    if (message.id !== this.nextId) return this.holdEarly(message);
    for (
      let next: Message | undefined = message;
      next !== undefined && this.channel.gone === undefined;
      next = this.takeEarly()
    )
      this.match(next);
    return true;
  }

  private readParts(message: Message, flags: number, isRts: boolean): boolean {
    const lengths = this.table.read(message.bytes, message.offset, message.length);
    if (lengths === undefined) return false;
    const rest = message.length - tableBytes(lengths.length);
    message.offset += message.length - rest;
    message.partLengths = lengths;
    message.length = asSize(lengths.reduce((sum, length) => sum + length, 0));
    if (!isRts) return message.length === rest;
    const keys = readKeys(message.bytes, message.offset, message.offset + rest);
    if (keys === undefined || !Number.isSafeInteger(message.length)) return false;
    message.rts = { flags, keys };
    this.core.ration(++this.envelopes, Quota.HeldEnvelopes, 'envelopes');
    if (flags & Flag.Summed) this.readChecks.of(message.id);
    message.awaited = (flags & Flag.Failed) === 0;
    message.bytes = NO_BYTES;
    return true;
  }

  private holdEarly(message: Message): boolean {
    const ahead = (message.id - this.nextId) | 0;
    if (ahead < 0 || ahead > Limit.VfragWindow || this.early?.get(message.id) !== undefined) return false;
    this.keep(message);
    (this.early ??= new IdTable()).add(message);
    return true;
  }

  private takeEarly(): Message | undefined {
    const { early } = this;
    const message = early?.get(this.nextId);
    if (message === undefined) return undefined;
    early!.remove(message);
    if (early!.size === 0) this.early = undefined;
    return message;
  }

  /** Makes a message outlive the frame that brought it. */
  private keep(message: Message): void {
    if (message === this.spare) this.spare = new Message(message.peer, this);
    if (message.rts !== undefined || message.copied) return;
    message.bytes = this.core.buffers.copy(message.bytes, message.offset, message.length);
    message.offset = 0;
    message.copied = true;
    this.keptBytes += costOf(message);
    // Credit does not count the lengths of a message's parts.
    this.core.ration(this.keptBytes, 2 * this.core.options.credit, 'bytes ahead of their receives');
  }

  private fetch(message: Message, request: Request, error: Error | undefined): void {
    error ??= message.awaited ? this.channel.gone : this.core.lostBySender(message);
    if (error !== undefined) {
      this.discard(message, 0);
      return request.complete(error);
    }
    const receive = new RendezvousReceive(this, request, message);
    this.fetching.add(receive);
    // Not started here, because a Sync call has yet to say that it holds the buffer.
    this.core.schedule(receive);
  }

  /** Allocates for a receive that has no buffer, or says why the message cannot be received. */
  private prepareBuffer(message: Message, request: Request): Error | undefined {
    const { data, signature } = request;
    if (message.signature === signature && data === undefined) return this.allocate(message, request);
    const what = describe(message);
    request.signature = message.signature;
    if (message.signature !== signature) {
      return this.core.error(
        'HAWSER_TYPE_MISMATCH',
        `${what} is ${kindOf(message.signature)}, but it was received as ${kindOf(signature)}`,
      );
    }
    if (!data!.intact()) return this.core.detached(request, 'receive from');
    return this.core.error(
      'HAWSER_TRUNCATED',
      `${what} has ${message.length} bytes, but the buffer holds ${data!.length}`,
    );
  }

  private allocate(message: Message, request: Request): Error | undefined {
    try {
      const { partLengths, length, signature } = message;
      if (signature === BUFFER_SIGNATURE && length > MAX_VIEW_BYTES) {
        request.data = convertorOf(new ArrayBuffer(length));
        return undefined;
      }
      // Decoding keeps no view of a value's head, so that may share its memory with others.
      const whole = partLengths === undefined && signature === VALUE_SIGNATURE;
      // A connection's peer could say that it had put bytes, and be sent whatever the memory held.
      const make = this.core.guard !== undefined && message.rts !== undefined ? zeroed : unfilled;
      request.data = convertorOfParts(
        whole ? [this.core.slab.take(length)] : (partLengths ?? [length]).map(make),
      );
      return undefined;
    } catch {
      return this.core.error(
        'HAWSER_SYSTEM',
        `there is no memory for the ${message.length} bytes of ${describe(message)}`,
      );
    }
  }
}

function costOf({ length, partLengths }: Message): number {
  return length + Limit.EnvelopeCost + (partLengths === undefined ? 0 : tableBytes(partLengths.length));
}

function zeroed(length: number): Uint8Array {
  return new Uint8Array(length);
}

function describe({ peer, tag }: Message): string {
  return `the message from rank ${peer} with tag ${tag}`;
}

function kindOf(signature: number): string {
  if (signature === BUFFER_SIGNATURE) return 'a buffer';
  return signature === VALUE_SIGNATURE
    ? 'a value'
    : `part of collective call ${(signature >>> 0).toString(16)}`;
}
