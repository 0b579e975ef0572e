import { Commit, HEADER_WORDS } from '../../../btl/btl.js';
import type { Timer } from '../../base/timers.js';
import type { Endpoint } from '../../bml/endpoint.js';
import type { Lane } from '../../bml/lane.js';
import { NO_BYTES } from '../../base/bytes.js';
import { crc32cOfFrame } from '../../base/crc.js';
import type { Core } from '../core.js';
import type { Body } from '../fragments.js';
import { Flag, incarnationsWord, Kind, KindWord, Limit, unwrap, Word, writeHeader } from '../wire.js';
import { MASK_BYTES, Receiver, RUN_BYTES, Verdict } from './receiver.js';
import { RoundTrip } from './round-trip.js';
import { Sender, type SenderHost } from './sender.js';
import { Watchdog, type WatchdogHost } from './watchdog.js';

/** What DR needs of its peer. */
export interface ReliabilityHost {
  readonly rank: number;
  creditWord(): number;
  /** Whether anything waits for room, or for the link to be idle. */
  readonly hasWaiting: boolean;
  /** Has `service` called at the end of this pass, and what waits for room sent. */
  wake(): void;
  setSuspect(lane: Lane, suspect: boolean): void;
}

/** A request for an ack that is yet to be answered, by the asker's numbers for its lane and for the request. */
interface Echo {
  readonly lane: number;
  readonly serial: number;
}

/** Of all that follows the word that holds it. */
function checksumOf(
  words: Int32Array,
  at: number,
  bytes: Uint8Array,
  offset: number,
  length: number,
): number {
  return crc32cOfFrame(words, at + 1, HEADER_WORDS - 1, bytes, offset, length);
}

/** DR for one peer, over rails that can lose, repeat, reorder or damage frames. */
export class Reliability implements SenderHost, WatchdogHost {
  private readonly incarnations: number;
  /** What the Incarnations word holds in the peer's own frames. */
  private readonly expectedIncarnations: number;
  private readonly roundTrip: RoundTrip = new RoundTrip();
  private readonly sender: Sender;
  private readonly receiver: Receiver;
  private readonly watchdog: Watchdog;
  private readonly ackTimer: Timer;
  /** Fragments that have arrived since the peer was last told of all. */
  private unacknowledged: number = 0;
  private ackDue: boolean = false;
  /** The lane that brought the last fragment, which is the likeliest to work. */
  private ackLane: Lane | undefined = undefined;
  private readonly echoes: Map<Lane, Echo> = new Map();

  constructor(
    private readonly core: Core,
    private readonly endpoint: Endpoint,
    private readonly host: ReliabilityHost,
  ) {
    const [mine, theirs] = [core.rank, host.rank].map((rank) => core.options.incarnationOf(rank));
    this.incarnations = incarnationsWord(mine, theirs);
    this.expectedIncarnations = incarnationsWord(theirs, mine);
    this.sender = new Sender(core, host.rank, endpoint, this.roundTrip, this);
    this.receiver = new Receiver(core.options.firstSequence);
    this.watchdog = new Watchdog(core.timers, this.sender.flights, this.roundTrip, this);
    this.ackTimer = core.timers.create(() => this.unacknowledged > 0 && this.acknowledgeSoon());
  }

  get idle(): boolean {
    return this.sender.idle;
  }

  get hasRoom(): boolean {
    return this.sender.hasRoom;
  }

  get watching(): boolean {
    return this.watchdog.running;
  }

  /** In place of `Outlet.commit`, for the frame that the lane has reserved. */
  commit(
    lane: Lane,
    bytes: Uint8Array,
    offset: number,
    length: number,
    commit: Commit,
    keyLane: Lane | undefined,
  ): boolean {
    return this.sender.commit(lane, bytes, offset, length, commit, keyLane);
  }

  /** Takes as much of the body as it can, moving its offset on. */
  sendBody(body: Body): void {
    this.sender.sendBody(body);
  }

  /** Whether a header is that of a frame that has yet to arrive. */
  isNew(words: Int32Array, at: number): boolean {
    const index = (words[at + Word.Kind] >>> KindWord.IndexShift) & 0xff;
    return (
      words[at + Word.Incarnations] === this.expectedIncarnations &&
      !this.receiver.has(words[at + Word.Vfrag], index)
    );
  }

  /** Whether a frame is good, new, and for the layer above. */
  accept(
    lane: Lane,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    const { counters } = this.core;
    const kindWord = words[at + Word.Kind];
    const index = (kindWord >>> KindWord.IndexShift) & 0xff;
    // Nothing in a damaged frame is believed or recorded.
    if (lane.needsChecksum && words[at + Word.Checksum] !== checksumOf(words, at, bytes, offset, length)) {
      counters.checksumFailures++;
      if ((kindWord & KindWord.Mask) < Kind.AckRequest)
        this.sendAck(lane, Flag.Nack, words[at + Word.Vfrag], index);
      return false;
    }
    if (words[at + Word.Incarnations] !== this.expectedIncarnations) return false;

    const kind = kindWord & KindWord.Mask;
    if (this.endpoint.unconfirmedFailovers > 0 && !lane.down && kind !== Kind.Goodbye) {
      counters.failovers += this.endpoint.unconfirmedFailovers;
      this.endpoint.unconfirmedFailovers = 0;
    }
    if (kind === Kind.Ack) {
      this.readAck(lane, words, at, new DataView(bytes.buffer, bytes.byteOffset + offset, length));
      return false;
    }
    const madeRoom = this.sender.arrivedBefore(words[at + Word.Arrived], false);
    if (madeRoom && (this.sender.backlogged || this.host.hasWaiting)) this.host.wake();
    if (kind === Kind.AckRequest) {
      this.echoes.set(lane, { lane: words[at + Word.AskedLane], serial: words[at + Word.AskedSerial] });
      this.host.wake();
      return false;
    }

    const verdict = this.receiver.record(
      words[at + Word.Vfrag],
      index,
      (kindWord >>> KindWord.CountShift) + 1,
    );
    if (verdict === Verdict.Malformed) {
      counters.malformed++;
      return false;
    }
    if (verdict === Verdict.Duplicate) counters.duplicates++;
    this.ackLane = lane;
    // A sender that stripes steers by its acknowledgements, so it gets them at once.
    const steers = kind === Kind.Fragment && this.endpoint.send.length > 1;
    if (++this.unacknowledged >= Limit.VfragWindow / 8 || verdict !== Verdict.InOrder || steers)
      this.acknowledgeSoon();
    else if (!this.ackTimer.pending) this.ackTimer.start(this.roundTrip.ackDelayMs);
    return verdict !== Verdict.Duplicate;
  }

  service(): void {
    if (this.echoes.size > 0) this.sendEchoes();
    if (this.ackDue && this.unacknowledged > 0 && !this.sendAck(this.ackLane, 0, 0, 0))
      this.sendAck(undefined, 0, 0, 0);
    if (this.sender.backlogged) this.sender.service();
  }

  /** Has a lane connect, ahead of need. */
  warm(lane: Lane): void {
    this.watchdog.ask(this.sender.flights[lane.index], this.core.timers.now());
  }

  laneChanged(lane: Lane): void {
    if (!lane.suspect) this.sender.flights[lane.index].heard(this.core.timers.now());
    this.sender.reroute();
    this.watchdog.start();
    this.watchdog.hasten();
  }

  close(): void {
    this.sender.close();
    this.watchdog.stop();
    this.ackTimer.stop();
  }

  seal(
    lane: Lane,
    vfrag: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
    commit: Commit,
  ): boolean {
    const { outlet, at } = lane;
    const { words } = outlet;
    words[at + Word.Incarnations] = this.incarnations;
    words[at + Word.Vfrag] = vfrag;
    words[at + Word.Arrived] = this.receiver.received.next;
    words[at + Word.Checksum] = lane.needsChecksum ? checksumOf(words, at, bytes, offset, length) : 0;
    if (this.receiver.gapless) this.acknowledged();
    return outlet.commit(commit);
  }

  creditWord(): number {
    return this.host.creditWord();
  }

  watch(): void {
    this.watchdog.start();
  }

  requestAck(lane: Lane, serial: number): boolean {
    if (lane.rail.record.dormant === true && !lane.proven && !this.endpoint.send.includes(lane)) return false;
    if (this.endpoint.reserve(NO_BYTES, 0, 0, lane) === undefined) return false;
    writeHeader(lane.outlet.words, lane.at, Kind.AckRequest, 0, 0, lane.index, serial, 0, 0);
    this.seal(lane, 0, NO_BYTES, 0, 0, Commit.Now);
    this.core.counters.probes++;
    return true;
  }

  setSuspect(lane: Lane, suspect: boolean): void {
    this.host.setSuspect(lane, suspect);
  }

  private acknowledgeSoon(): void {
    this.ackDue = true;
    this.host.wake();
  }

  private acknowledged(): void {
    this.unacknowledged = 0;
    this.ackDue = false;
  }

  private sendEchoes(): void {
    for (const [lane, echo] of this.echoes) {
      if (this.sendAck(lane, Flag.Echo, echo.lane, echo.serial) || lane.down) this.echoes.delete(lane);
    }
  }

  /** @param about With `which`, the request that an Echo answers, or the fragment that a Nack names. */
  private sendAck(only: Lane | undefined, flags: number, about: number, which: number): boolean {
    const { runs, bytes } = this.receiver.gapless ? { runs: 0, bytes: NO_BYTES } : this.receiver.report();
    const lane = this.endpoint.reserve(bytes, 0, bytes.length, only);
    if (lane === undefined) return false;
    writeHeader(lane.outlet.words, lane.at, Kind.Ack | flags, 0, runs, about, which, 0, 0);
    this.seal(lane, 0, bytes, 0, bytes.length, Commit.Now);
    this.acknowledged();
    return true;
  }

  private readAck(lane: Lane, words: Int32Array, at: number, report: DataView): void {
    const { sender } = this;
    const masksAt = words[at + Word.Runs] * RUN_BYTES;
    if (masksAt < 0 || masksAt > report.byteLength || (report.byteLength - masksAt) % MASK_BYTES !== 0) {
      this.core.counters.malformed++;
      return;
    }
    const word = (offset: number): number => report.getInt32(offset, true);
    const idOf = (wire: number): number => unwrap(wire, sender.nextId);

    sender.arrivedBefore(words[at + Word.Arrived], true);
    for (let run = 0; run < masksAt; run += RUN_BYTES)
      sender.arrivedRun(idOf(word(run)), idOf(word(run + 4)), true);
    for (let mask = masksAt; mask < report.byteLength; mask += MASK_BYTES) {
      sender.arrivedFragments(idOf(word(mask)), word(mask + 4), word(mask + 8), true);
    }
    const flags = words[at + Word.Kind];
    if (flags & Flag.Nack) sender.damaged(idOf(words[at + Word.NackVfrag]), words[at + Word.NackIndex], lane);
    const asked = flags & Flag.Echo ? sender.flights[words[at + Word.AskedLane]] : undefined;
    if (asked !== undefined)
      this.watchdog.answered(
        asked,
        unwrap(words[at + Word.AskedSerial], asked.serial),
        this.core.timers.now(),
      );
    sender.loseOvertaken();
    this.host.wake();
  }
}
