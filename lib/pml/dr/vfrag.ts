import { HEADER_WORDS } from '../../../btl/btl.js';
import type { Lane } from '../../bml/lane.js';
import { NO_BYTES } from '../../base/bytes.js';
import { Chain, type Linked } from '../../base/chain.js';
import type { FragmentSource } from '../fragments.js';
import { Word, writeHeader } from '../wire.js';
import { Mask } from './mask.js';

/** Up to 64 fragments with one id and one acknowledgement mask, kept until all have arrived. */
export class Vfrag {
  id: number = 0;
  count: number = 0;
  length: number = 0;
  readonly acked: Mask = new Mask();
  /** How many fragments have left at least once. */
  sent: number = 0;
  /** By fragment, the latest copy sent, which leads to the earlier ones. */
  readonly copies: (Copy | undefined)[] = [undefined];
  private spareCopy: Copy | undefined = undefined;

  // A lone frame is resent from a copy, because its buffer is the program's again.
  readonly header: Int32Array = new Int32Array(HEADER_WORDS);
  payload: Uint8Array = NO_BYTES;
  /** The one lane on which the frame's key is good. */
  keyLane: Lane | undefined = undefined;

  // The fragments of a long message are read again from its buffer.
  source: FragmentSource | undefined = undefined;
  offset: number = 0;
  fragmentSize: number = 0;

  /** Keeps all but DR's words, which each sending writes afresh. */
  keepHeader(words: Int32Array, at: number): void {
    writeHeader(
      this.header,
      0,
      words[at + Word.Kind],
      words[at + Word.Credit],
      words[at + Word.Message],
      words[at + Word.Context],
      words[at + Word.Tag],
      words[at + Word.Signature],
      words[at + Word.Stamp],
    );
  }

  /** Records that a fragment has just left on a lane. `now` is NaN if it is not timed. */
  launch(index: number, length: number, flight: Flight, now: number): void {
    const copy = this.spareCopy ?? new Copy(this, flight);
    this.spareCopy = undefined;
    copy.unanswered = true;
    copy.index = index;
    copy.length = length;
    copy.flight = flight;
    copy.serial = ++flight.serial;
    copy.sentAt = now;
    copy.deliveredBefore = flight.deliveredBytes;
    copy.earlier = this.copies[index];
    this.copies[index] = copy;
    if (flight.copies.first === undefined) flight.quietSince = now;
    flight.copies.push(copy);
    flight.lane.inFlightBytes += length;
  }

  clear(): void {
    this.spareCopy = this.copies[0];
    for (let index = 0; index < this.sent; index++) this.copies[index] = undefined;
    this.acked.low = this.acked.high = this.acked.count = this.sent = 0;
    this.payload = NO_BYTES;
    this.keyLane = this.source = undefined;
  }
}

/** One sending of one fragment on one lane. */
export class Copy implements Linked<Copy> {
  /** Neither acknowledged nor known to be lost. */
  unanswered: boolean = true;
  previous: Copy | undefined = undefined;
  next: Copy | undefined = undefined;
  index: number = 0;
  length: number = 0;
  serial: number = 0;
  sentAt: number = NaN;
  deliveredBefore: number = 0;
  earlier: Copy | undefined = undefined;

  constructor(
    readonly vfrag: Vfrag,
    public flight: Flight,
  ) {}
}

/** What is in the air on one lane. Copies and requests for acks are numbered in the order in which the lane took them. */
export class Flight {
  /** The unanswered ones, oldest first. */
  readonly copies: Chain<Copy> = new Chain();
  serial: number = 0;
  /** Something with this number has arrived, so an earlier copy that has not is lost. */
  overtakenBy: number = 0;
  deliveredBytes: number = 0;
  /** Since when copies have waited with no sign that the lane carries them. NaN until somebody has read the clock. */
  quietSince: number = NaN;
  askedAt: number = -Infinity;
  askedSerial: number = 0;
  /** The rail's `resets` when it took a request for an ack, until the lane is heard. */
  askedAfterResets: number | undefined = undefined;
  /** Requests for an ack since the lane was last heard. */
  asks: number = 0;
  /** When the peer was found to be answering elsewhere while this lane was overdue. */
  doubtedAt: number = Infinity;

  constructor(readonly lane: Lane) {}

  get silentSince(): number {
    return this.copies.first === undefined ? Infinity : this.quietSince;
  }

  heard(now: number): void {
    this.quietSince = now;
    this.asks = 0;
    this.askedAfterResets = undefined;
    this.doubtedAt = Infinity;
  }

  settle(copy: Copy): void {
    copy.unanswered = false;
    this.copies.remove(copy);
    this.lane.inFlightBytes -= copy.length;
  }
}
