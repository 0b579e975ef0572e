import { Blocks, Runs } from '../data/convertor.js';
import { Bundle, Entry, MAX_BUNDLE_BYTES } from './bundle.js';
import { Chain } from './chain.js';
import type { Core } from './core.js';
import { IdTable } from './id-table.js';
import { tableBytes } from './offer.js';
import { Outgoing } from './outgoing.js';
import type { Peer } from './peer.js';
import { type PooledRequest, sharedRequest, Stage } from './request.js';
import { Flag, Kind, unwrap, Word } from './wire.js';

// So many sends leave at once before the rest of a burst is batched, so that a short exchange overlaps with computing.
const UNBATCHED_SENDS = 2;
// After a burst this long, the next is expected to be a stream too, and is batched from its start.
const STREAM_SENDS = 16;

// A frame through memory costs little, so there only tiny messages gain from a bundle, and it leaves early
// so that the receiver works while the sender does. Elsewhere any message gains that can share one.
const DIRECT_BUNDLES = { longestMessage: 48, fullWords: 64 };
const RELIABLE_BUNDLES = {
  longestMessage: MAX_BUNDLE_BYTES / 2 - Entry.HeadBytes,
  fullWords: MAX_BUNDLE_BYTES / 4,
};

/** The messages that this rank is sending to one peer. */
export class Outbox {
  /** Sends whose envelopes wait for room. */
  private readonly backlog: Chain<PooledRequest> = new Chain();
  /** Stands for all the eager sends that a rail or the bundle has taken, but that would stay here if the program stopped calling. */
  private unflushed: PooledRequest | undefined = undefined;
  /** Sends that wait for the receiver, by message number. */
  private readonly awaiting: IdTable<Outgoing> = new IdTable();
  /** The head of the backlog, if it has been made ready for a rendezvous. */
  private prepared: Outgoing | undefined = undefined;
  /** Made at the first burst. No later envelope leaves before what it holds. */
  private bundle: Bundle | undefined = undefined;
  private readonly bundling: typeof DIRECT_BUNDLES;
  nextId: number;
  /** Whether a pass of progress has been left for credit to arrive in, since it ran out. */
  private lookedForCredit: boolean = false;
  private burst: number = 0;
  private unbatched: number = UNBATCHED_SENDS;

  constructor(
    private readonly core: Core,
    private readonly peer: Peer,
  ) {
    this.nextId = core.options.firstSequence ?? 0;
    this.bundling = peer.endpoint.needsAck ? RELIABLE_BUNDLES : DIRECT_BUNDLES;
  }

  get idle(): boolean {
    return this.backlog.first === undefined && this.unflushed === undefined && this.awaiting.size === 0;
  }

  /** Whether a new message would have others to wait for. */
  get backlogged(): boolean {
    return this.backlog.first !== undefined || this.unflushed !== undefined;
  }

  send(request: PooledRequest, batched: boolean): void {
    const more = batched && this.joinsBatch();
    if (this.backlog.first !== undefined || !this.transmit(request, more)) this.backlog.push(request);
    else if (request.stage === Stage.Queued) request.sentIn(this.flushFor(more));
  }

  /**
   * Sends a standard message without a request of its own. False if it cannot leave now.
   * Otherwise the send is complete, or will be when the request returned is.
   */
  trySend(
    bytes: Uint8Array,
    context: number,
    tag: number,
    signature: number,
    batched: boolean,
    stamp: number,
  ): PooledRequest | undefined | false {
    if (this.backlog.first !== undefined || !this.mayBeEager(bytes.length)) return false;
    const more = batched === true && this.joinsBatch();
    if (more && bytes.length <= this.bundling.longestMessage && stamp === 0)
      return this.addToBundle(bytes, context, tag, signature);
    if (!this.sendBundle()) return false;
    this.writeEnvelope(Kind.Eager, context, tag, signature, stamp);
    return this.transmitEager(bytes, 0, bytes.length, more) && this.flushFor(more);
  }

  service(): void {
    if (this.burst > 0) this.unbatched = this.burst < STREAM_SENDS ? UNBATCHED_SENDS : 0;
    this.burst = 0;
    this.sendBundle();
    for (let request = this.backlog.first; request !== undefined; request = this.backlog.first) {
      if (!request.convertor!.intact()) {
        if (!this.transmitLoss(request)) break;
        this.withdraw(request);
        request.complete(this.detached(request));
      } else if (this.transmit(request, true)) {
        this.backlog.remove(request);
        if (request.stage === Stage.Queued) request.sentIn(this.flushFor(true));
      } else {
        break;
      }
    }
  }

  /** Call when the rails have been flushed. */
  flushed(): void {
    if (this.bundle === undefined || this.bundle.end === 0) this.endBatch(undefined);
  }

  countEager(length: number): void {
    this.peer.credit.spend(length);
    this.core.counters.eagerSends++;
    this.nextId++;
  }

  outgoing(word: number): Outgoing | undefined {
    return this.awaiting.get(unwrap(word, this.nextId));
  }

  finished(outgoing: Outgoing, refused: boolean, bytesRead: number): void {
    this.awaiting.remove(outgoing);
    const problem = refused
      ? `rank ${this.peer.rank} finalized without receiving the message with tag ${outgoing.request.tag}`
      : '';
    outgoing.finish(refused ? this.core.error('HAWSER_PEER_LEFT', problem) : undefined, bytesRead);
  }

  /** Takes a send out of the backlog. */
  withdraw(request: PooledRequest): void {
    this.backlog.remove(request);
    request.stage = Stage.Committed;
    if (this.prepared?.request !== request) return;
    this.prepared.region?.close();
    this.prepared = undefined;
  }

  pending(): PooledRequest[] {
    const awaiting = this.awaiting.toArray().map(({ request }) => request);
    return [...awaiting, ...this.backlog.toArray()];
  }

  /** Ends every send. One that a rail took counts as sent if the peer left in good order. */
  close(error: Error, delivered: boolean): void {
    const awaiting = this.awaiting.toArray();
    this.awaiting.clear();
    for (const outgoing of awaiting) outgoing.finish(error, 0);
    this.bundle = undefined;
    this.endBatch(delivered ? undefined : error);
    for (let request; (request = this.backlog.first);) {
      this.withdraw(request);
      request.complete(error);
    }
  }

  detached({ tag }: PooledRequest): Error {
    const problem = `the buffer of a send to rank ${this.peer.rank} with tag ${tag} was transferred or shrunk before it was sent`;
    return this.core.error('HAWSER_BUFFER_DETACHED', problem);
  }

  private joinsBatch(): boolean {
    if (this.burst++ === 0) this.core.schedule(this.peer);
    return this.burst > this.unbatched;
  }

  private addToBundle(
    bytes: Uint8Array,
    context: number,
    tag: number,
    signature: number,
  ): PooledRequest | false {
    const bundle = (this.bundle ??= new Bundle());
    if (bundle.end === 0 || !bundle.takes(bytes.length, context, signature)) {
      if (!this.sendBundle()) return false;
      bundle.begin(this.nextId, context, signature);
    }
    bundle.add(bytes, tag);
    this.countEager(bytes.length);
    if (bundle.end >= this.bundling.fullWords) this.sendBundle();
    return this.unflushed ?? this.flushFor(true)!;
  }

  /** False if one is left waiting for room. */
  private sendBundle(): boolean {
    const { bundle } = this;
    if (bundle === undefined || bundle.end === 0) return true;
    this.writeEnvelope(Kind.Bundle, bundle.context, 0, bundle.signature, 0);
    this.core.header[Word.Message] = bundle.firstId;
    if (!this.peer.send(bundle.bytes, 0, 4 * bundle.end, true)) return false;
    bundle.end = 0;
    return true;
  }

  /** What the eager send that has just left must wait for, if anything. */
  private flushFor(more: boolean): PooledRequest | undefined {
    if (this.unflushed !== undefined || (!more && this.peer.endpoint.flush())) return this.unflushed;
    this.core.schedule(this.peer);
    return (this.unflushed = sharedRequest());
  }

  private endBatch(error: Error | undefined): void {
    const batch = this.unflushed;
    this.unflushed = undefined;
    batch?.complete(error);
  }

  /** Sends the envelope. A send that must then wait for its receiver is left Committed. */
  private transmit(request: PooledRequest, more: boolean): boolean {
    if (!this.sendBundle()) return false;
    const { length, contiguous, synchronous } = request;
    const convertor = request.convertor!;
    const table = convertor instanceof Runs ? tableBytes(convertor.lengths.length) : 0;
    if (this.prepared !== undefined || table + length > this.peer.endpoint.maxSendSize)
      return this.transmitOffer(request);
    if (!this.mayBeEager(length))
      return !(more && this.waitsForCredit(length)) && this.transmitOffer(request);
    this.lookedForCredit = false;

    const id = this.nextId;
    this.writeEnvelopeOf(
      request,
      Kind.Eager | (synchronous ? Flag.Synchronous : 0) | (table > 0 ? Flag.Parted : 0),
    );
    if (convertor === contiguous) {
      if (!this.transmitEager(contiguous.bytes, 0, length, more)) return false;
    } else if (convertor instanceof Runs) {
      const joined = this.core.scratch(table + length);
      joined.set(this.peer.offers.encode(convertor.lengths));
      convertor.pack(0, joined, table, length);
      if (!this.peer.send(joined, 0, table + length, more)) return false;
      this.countEager(length);
    } else {
      const span = this.core.gather(convertor, 0, length);
      if (!this.transmitEager(span.bytes, span.offset, length, more)) return false;
    }
    if (synchronous) this.await(new Outgoing(this.peer, request), id);
    return true;
  }

  private mayBeEager(length: number): boolean {
    return length <= this.peer.endpoint.eagerLimit && this.peer.credit.allows(length);
  }

  /** A long burst reads no frames, and the credit that it lacks is most likely among them. */
  private waitsForCredit(length: number): boolean {
    if (this.lookedForCredit || length > this.peer.endpoint.eagerLimit) return false;
    this.lookedForCredit = true;
    this.core.schedule(this.peer);
    return true;
  }

  private transmitEager(bytes: Uint8Array, offset: number, length: number, more: boolean): boolean {
    if (!this.peer.send(bytes, offset, length, more)) return false;
    this.countEager(length);
    return true;
  }

  /** The message keeps its place, so that its own receive fails and no later message slides into that. */
  private transmitLoss(request: PooledRequest): boolean {
    if (!this.sendBundle()) return false;
    const payload = this.peer.offers.encode([request.length]);
    this.writeEnvelopeOf(request, Kind.Rendezvous | Flag.Failed);
    if (!this.peer.send(payload, 0, payload.length, false)) return false;
    this.nextId++;
    return true;
  }

  private transmitOffer(request: PooledRequest): boolean {
    const { core, peer } = this;
    const convertor = request.convertor!;
    const outgoing = (this.prepared ??= this.prepare(request));
    const { region, lane } = outgoing;
    const lengths = convertor instanceof Runs ? convertor.lengths : [request.length];

    let sent = false;
    if (region !== undefined && peer.endpoint.rdma.includes(lane!)) {
      const pinned = core.options.isPinned?.(request.contiguous.bytes.buffer);
      this.writeEnvelopeOf(request, Kind.Rendezvous | Flag.Key | (pinned ? Flag.Pinned : 0));
      sent = peer.sendOn(lane!, peer.offers.encode(lengths, region.key));
    }
    if (!sent) {
      const payload = peer.offers.encode(lengths);
      this.writeEnvelopeOf(request, Kind.Rendezvous | (convertor instanceof Blocks ? Flag.Scattered : 0));
      if (!peer.send(payload, 0, payload.length, false)) return false;
    }
    this.prepared = undefined;
    core.counters.rendezvousSends++;
    this.await(outgoing, this.nextId++);
    return true;
  }

  /** Lets the receiver read a long message in place, if a rail can. */
  private prepare(request: PooledRequest): Outgoing {
    const { endpoint } = this.peer;
    const outgoing = new Outgoing(this.peer, request);
    if (
      request.convertor !== request.contiguous ||
      request.length < endpoint.rdmaOffset + endpoint.minRdmaSize
    )
      return outgoing;
    const lane = endpoint.rdma.find(({ rail }) => rail.record.get);
    outgoing.region = lane?.rail.expose(request.contiguous.spanAt(0, request.length), 'read');
    outgoing.lane = lane;
    return outgoing;
  }

  private await(outgoing: Outgoing, id: number): void {
    outgoing.id = id;
    outgoing.request.stage = Stage.Committed;
    this.awaiting.add(outgoing);
  }

  private writeEnvelopeOf({ context, tag, signature, stamp }: PooledRequest, kind: number): void {
    this.writeEnvelope(kind, context, tag, signature, stamp);
  }

  private writeEnvelope(kind: number, context: number, tag: number, signature: number, stamp: number): void {
    const { header } = this.core;
    header[Word.Kind] = kind;
    header[Word.Message] = this.nextId;
    header[Word.Context] = context;
    header[Word.Tag] = tag;
    header[Word.Signature] = signature;
    header[Word.Stamp] = stamp;
  }
}
