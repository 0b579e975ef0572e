import { Commit } from '../../../btl/btl.js';
import { NO_BYTES } from '../../base/bytes.js';
import type { Endpoint } from '../../bml/endpoint.js';
import { BULK_BYTES, type Lane } from '../../bml/lane.js';
import type { Core } from '../core.js';
import { type Body, NO_ROOM } from '../fragments.js';
import { Quota } from '../quotas.js';
import { SequenceTracker } from '../../base/sequence-tracker.js';
import { Flag, highWord, Kind, KindWord, Limit, unwrap, Word, writeHeader } from '../wire.js';
import { hasBit } from './mask.js';
import type { RoundTrip } from './round-trip.js';
import { VfragTable } from './vfrag-table.js';
import { type Copy, Flight, type Vfrag } from './vfrag.js';

const SHORT_FRAGMENT_BYTES = 192 * 1024;
const PIPELINE_DEPTH = 8;
/** Reading the clock shows in the time of a short frame, so only one in so many is timed. */
const TIMED_EVERY = 32;

/** What the sending half needs of its link. */
export interface SenderHost {
  /** Seals the frame that the lane has reserved, and commits it. True if the rail wants a flush. */
  seal(lane: Lane, vfrag: number, bytes: Uint8Array, offset: number, length: number, commit: Commit): boolean;
  creditWord(): number;
  /** A copy has left, so something must notice if it goes unanswered. */
  watch(): void;
  /** Whether that will look soon in any case. */
  readonly watching: boolean;
}

/** The sending half of DR for one peer: keeps every vfrag until it has arrived, and resends what is lost. */
export class Sender {
  readonly flights: readonly Flight[];
  readonly acknowledged: SequenceTracker;
  nextId: number;
  private readonly vfrags: VfragTable = new VfragTable();
  /** The vfrag whose fragments are leaving for the first time. */
  private filling: Vfrag | undefined = undefined;
  /** Copies whose fragments may need another. */
  private readonly doubtful: Set<Copy> = new Set();
  /** How many more bytes of copies it may keep. A connection's peer could give credit, and never acknowledge. */
  private roomBytes: number;
  private resends: number = 0;

  constructor(
    private readonly core: Core,
    private readonly peer: number,
    private readonly endpoint: Endpoint,
    private readonly roundTrip: RoundTrip,
    private readonly host: SenderHost,
  ) {
    this.flights = endpoint.lanes.map((lane) => new Flight(lane));
    this.nextId = core.options.firstSequence;
    this.roomBytes = core.guard === undefined ? Infinity : 2 * core.options.credit + Quota.SpareKeptBytes;
    this.acknowledged = new SequenceTracker(this.nextId);
  }

  get idle(): boolean {
    return this.vfrags.size === 0;
  }

  /** Whether a resend, or the rest of a vfrag, waits for room on a rail. */
  get backlogged(): boolean {
    return this.doubtful.size > 0 || this.filling !== undefined;
  }

  get hasRoom(): boolean {
    return this.nextId - this.acknowledged.next < Limit.VfragWindow && this.roomBytes > 0;
  }

  /** Sends the frame that the lane has reserved as a vfrag of its own, and keeps a copy. */
  commit(
    lane: Lane,
    bytes: Uint8Array,
    offset: number,
    length: number,
    commit: Commit,
    keyLane: Lane | undefined,
  ): boolean {
    const vfrag = this.vfrags.open(this.nextId++, 1, length);
    vfrag.keepHeader(lane.outlet.words, lane.at);
    const held = this.host.seal(lane, vfrag.id, bytes, offset, length, commit);
    vfrag.payload = this.core.buffers.copy(bytes, offset, length);
    this.roomBytes -= length;
    vfrag.keyLane = keyLane;
    const timed = length >= BULK_BYTES || (vfrag.id & (TIMED_EVERY - 1)) === 0 || !this.host.watching;
    this.launched(vfrag, vfrag.sent++, length, lane, timed ? this.core.timers.now() : NaN);
    return held;
  }

  sendBody(body: Body): void {
    const size = this.fragmentSize(body.end - body.offset);
    while (this.fill() && body.offset < body.end && this.hasRoom) {
      const length = Math.min(body.end - body.offset, Limit.Fragments * size);
      const vfrag = (this.filling = this.vfrags.open(this.nextId++, Math.ceil(length / size), length));
      vfrag.source = body.source;
      vfrag.offset = body.offset;
      vfrag.fragmentSize = size;
      body.offset += length;
    }
  }

  service(): void {
    for (const copy of this.doubtful) {
      const { vfrag, index } = copy;
      if (!vfrag.acked.has(index) && !this.inFlightOnUsedLane(vfrag, index)) {
        if (!this.sendFragment(vfrag, index)) return;
        this.core.resent(this.peer, copy.flight.lane.name);
        this.core.ration(++this.resends, Quota.Resends, 'reports of damage');
      }
      this.doubtful.delete(copy);
    }
    this.fill();
  }

  /** Every vfrag before this wire number has arrived. True if that is news. */
  arrivedBefore(word: number, reported: boolean): boolean {
    const { next } = this.acknowledged;
    return word !== (next | 0) && this.arrivedRun(next, unwrap(word, next), reported);
  }

  /** @param reported It comes from a full report, in which an earlier copy that is missing was really overtaken. */
  arrivedRun(start: number, end: number, reported: boolean): boolean {
    let news = false;
    const limit = Math.min(end, this.nextId);
    for (
      let id = this.acknowledged.missingFrom(start);
      id < limit;
      id = this.acknowledged.missingFrom(id + 1)
    ) {
      this.arrivedFragments(id, -1, -1, reported);
      news = true;
    }
    return news;
  }

  arrivedFragments(id: number, low: number, high: number, reported: boolean): void {
    const vfrag = this.vfrags.get(id);
    if (vfrag === undefined) return;
    for (let index = 0; index < vfrag.sent; index++) {
      if (hasBit(low, high, index) && !vfrag.acked.has(index)) this.arrivedFragment(vfrag, index, reported);
    }
    if (vfrag.acked.count < vfrag.count) return;
    this.acknowledged.add(id);
    if (vfrag.source === undefined) this.roomBytes += vfrag.length;
    this.core.buffers.recycle(vfrag.payload);
    this.vfrags.release(vfrag);
  }

  /** A frame that claimed to be this fragment arrived damaged on this lane. */
  damaged(id: number, index: number, lane: Lane): void {
    for (let copy = this.vfrags.get(id)?.copies[index]; copy !== undefined; copy = copy.earlier) {
      if (copy.unanswered && copy.flight.lane === lane) this.lose(copy);
    }
  }

  /** Call after a full report. */
  loseOvertaken(): void {
    for (const { copies, overtakenBy } of this.flights) {
      while (copies.first !== undefined && copies.first.serial < overtakenBy) this.lose(copies.first);
    }
  }

  /** Call when the lanes in use have changed. */
  reroute(): void {
    for (const { lane, copies } of this.flights) {
      if (lane.down) while (copies.first !== undefined) this.lose(copies.first);
      // These stay unanswered, so that the lane never gets a second copy.
      else if (lane.suspect) for (const copy of copies.toArray()) this.doubtful.add(copy);
    }
  }

  close(): void {
    this.vfrags.clear();
    this.doubtful.clear();
    this.filling = undefined;
  }

  /** Long fragments cost least. But with nothing else in flight, shorter ones let both ranks work at once. */
  private fragmentSize(bodyBytes: number): number {
    const { maxSendSize } = this.endpoint;
    if (!this.idle) return maxSendSize;
    const count = Math.min(Math.ceil(bodyBytes / SHORT_FRAGMENT_BYTES), PIPELINE_DEPTH);
    return Math.min(Math.ceil(bodyBytes / count / 64) * 64, maxSendSize);
  }

  /** True when no fragment is left to send for the first time. */
  private fill(): boolean {
    const vfrag = this.filling;
    if (vfrag === undefined) return true;
    while (vfrag.sent < vfrag.count) {
      if (!this.sendFragment(vfrag, vfrag.sent)) return false;
      vfrag.sent++;
    }
    this.filling = undefined;
    return true;
  }

  private sendFragment(vfrag: Vfrag, index: number): boolean {
    const { source } = vfrag;
    if (source === undefined) return this.sendAgain(vfrag);
    const start = index * vfrag.fragmentSize;
    const place = vfrag.offset + start;
    // A fragment that is no longer needed goes empty.
    const span = source.read(place, Math.min(vfrag.fragmentSize, vfrag.length - start));
    if (span === NO_ROOM) return false;
    const { bytes, offset, length } = span ?? { bytes: NO_BYTES, offset: 0, length: 0 };
    const lane = this.endpoint.reserve(bytes, offset, length, undefined);
    if (lane === undefined) return false;
    const kind =
      (span === undefined ? Kind.Void : Kind.Fragment) |
      (index << KindWord.IndexShift) |
      ((vfrag.count - 1) << KindWord.CountShift);
    writeHeader(
      lane.outlet.words,
      lane.at,
      kind,
      this.host.creditWord(),
      source.id,
      place,
      highWord(place),
      0,
      0,
    );
    // A long message's own buffer is left alone until the receiver has it all.
    this.host.seal(
      lane,
      vfrag.id,
      bytes,
      offset,
      length,
      this.core.isScratch(bytes) ? Commit.Now : Commit.Lent,
    );
    this.launched(vfrag, index, length, lane, this.core.timers.now());
    return true;
  }

  private sendAgain(vfrag: Vfrag): boolean {
    if (vfrag.keyLane !== undefined && !this.endpoint.send.includes(vfrag.keyLane)) vfrag.keyLane = undefined;
    if (vfrag.keyLane === undefined) vfrag.header[Word.Kind] &= ~Flag.Key;
    const lane = this.endpoint.reserve(vfrag.payload, 0, vfrag.length, vfrag.keyLane);
    if (lane === undefined) return false;
    lane.outlet.words.set(vfrag.header, lane.at);
    this.host.seal(lane, vfrag.id, vfrag.payload, 0, vfrag.length, Commit.Now);
    this.launched(vfrag, 0, vfrag.length, lane, this.core.timers.now());
    return true;
  }

  private launched(vfrag: Vfrag, index: number, length: number, lane: Lane, now: number): void {
    vfrag.launch(index, length, this.flights[lane.index], now);
    this.host.watch();
  }

  private arrivedFragment(vfrag: Vfrag, index: number, reported: boolean): void {
    vfrag.acked.set(index);
    const latest = vfrag.copies[index]!;
    // With several copies, there is no telling which one arrived.
    if (latest.earlier === undefined) this.learnFrom(latest, reported);
    for (let copy: Copy | undefined = latest; copy !== undefined; copy = copy.earlier) {
      if (copy.unanswered) copy.flight.settle(copy);
      if (this.doubtful.size > 0) this.doubtful.delete(copy);
      if (copy !== latest) this.resends--;
    }
  }

  private learnFrom({ flight, serial, length, sentAt, deliveredBefore }: Copy, reported: boolean): void {
    const timed = !Number.isNaN(sentAt);
    const now = timed ? this.core.timers.now() : NaN;
    flight.heard(now);
    flight.deliveredBytes += length;
    if (reported && serial > flight.overtakenBy) flight.overtakenBy = serial;
    if (timed) this.roundTrip.sample(now - sentAt);
    if (length >= BULK_BYTES) flight.lane.measure(flight.deliveredBytes - deliveredBefore, now - sentAt, now);
  }

  private lose(copy: Copy): void {
    copy.flight.settle(copy);
    this.doubtful.add(copy);
  }

  private inFlightOnUsedLane(vfrag: Vfrag, index: number): boolean {
    for (let copy = vfrag.copies[index]; copy !== undefined; copy = copy.earlier) {
      if (copy.unanswered && this.endpoint.send.includes(copy.flight.lane)) return true;
    }
    return false;
  }
}
