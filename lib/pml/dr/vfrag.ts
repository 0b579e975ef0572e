import type { Lane } from '../../bml/lane.js';
import { NO_BYTES } from '../../data/bytes.js';
import { Chain, type Linked } from '../chain.js';
import type { FragmentSource } from '../link.js';
import { Mask } from './mask.js';

/** Up to 64 fragments with one id and one acknowledgement mask, kept until all have arrived. */
export class Vfrag {
  readonly acked: Mask = new Mask();
  /** How many fragments have left at least once. */
  sent: number = 0;
  /** By fragment, the latest copy sent, which leads to the earlier ones. */
  readonly copies: (Copy | undefined)[] = [];

  // A lone frame is resent from a copy, because its buffer is the program's again.
  header: number[] | undefined = undefined;
  payload: Uint8Array = NO_BYTES;
  /** The one lane on which the frame's key is good. */
  keyLane: Lane | undefined = undefined;

  // The fragments of a long message are read again from its buffer.
  source: FragmentSource | undefined = undefined;
  offset: number = 0;

  constructor(
    readonly id: number,
    readonly count: number,
    readonly length: number,
  ) {}
}

/** One sending of one fragment on one lane. */
export class Copy implements Linked<Copy> {
  /** Neither acknowledged nor known to be lost. */
  unanswered: boolean = true;
  previous: Copy | undefined = undefined;
  next: Copy | undefined = undefined;

  constructor(
    readonly vfrag: Vfrag,
    readonly index: number,
    readonly length: number,
    readonly flight: Flight,
    readonly serial: number,
    readonly sentAt: number,
    readonly deliveredBefore: number,
    readonly earlier: Copy | undefined,
  ) {}
}

/** What is in the air on one lane. Copies and probes are numbered in the order in which the lane took them. */
export class Flight {
  /** The unanswered ones, oldest first. */
  readonly copies: Chain<Copy> = new Chain();
  serial: number = 0;
  /** Something with this number has arrived, so an earlier copy that has not is lost. */
  overtakenBy: number = 0;
  deliveredBytes: number = 0;
  /** When the lane last showed that it carries this rank's frames. */
  heardAt: number = 0;
  probedAt: number = -Infinity;
  probeSerial: number = 0;
  /** Probes since the lane was last heard. */
  probes: number = 0;
  /** When the peer was found to be answering elsewhere while this lane was overdue. */
  doubtedAt: number = Infinity;

  constructor(readonly lane: Lane) {}

  get silentSince(): number {
    return Math.max(this.copies.first?.sentAt ?? Infinity, this.heardAt);
  }

  heard(now: number): void {
    this.heardAt = now;
    this.probes = 0;
    this.doubtedAt = Infinity;
  }

  settle(copy: Copy): void {
    copy.unanswered = false;
    this.copies.remove(copy);
    this.lane.inFlightBytes -= copy.length;
  }
}
