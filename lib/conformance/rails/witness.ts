import { HEADER_WORDS, type Rail, type RailSink, type Span } from '../../../btl/btl.js';
import type { Frame, Sender } from './frame.js';

/** The rank that a witness hears for. */
export interface Hearer extends Sender {
  railsTo(peer: number): readonly Rail[];
  /** Whether it holds this very process's card. */
  knows(sender: Sender): boolean;
}

/** A sink that holds all that it hears to the contract. It only notes a breach, since a transport could catch what it threw. */
export class Witness implements RailSink {
  breach: string | undefined = undefined;
  /** The latest reason why a rail went down or a frame was spoilt, which may explain a wait in vain. */
  trouble: string | undefined = undefined;
  /** The method of a rail that is running. */
  inside: string | undefined = undefined;
  /** Whether it has payloads read straight into places of its own. */
  placing: boolean = false;
  readonly closed: Set<Rail> = new Set();
  private readonly readies: Map<Rail, number> = new Map();
  private readonly lastIds: Map<Rail, number> = new Map();
  private readonly places: Map<number, Span> = new Map();
  private readonly down: Set<Rail> = new Set();

  /** @param frames Every frame that has been made, by id. */
  constructor(
    private readonly rank: Hearer,
    private readonly frames: readonly Frame[],
  ) {}

  readiesOf(rail: Rail): number {
    return this.readies.get(rail) ?? 0;
  }

  receive(
    rail: Rail,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    this.hear('receive', rail);
    const frame: Frame | undefined = this.frames[words[at]];
    const damage =
      frame === undefined
        ? 'a frame arrived that nobody sent'
        : frame.damage(words.subarray(at, at + HEADER_WORDS), bytes.subarray(offset, offset + length));
    if (damage === undefined) this.take(frame!, rail);
    else if (rail.record.needsChecksum) this.trouble = damage;
    else this.breach ??= `${damage}, and the record does not have needsChecksum`;
    // Either answer must lead to the next frame.
    return words[at] % 3 !== 0;
  }

  placeOf(rail: Rail, words: Int32Array, at: number, length: number): Span | undefined {
    this.hear('placeOf', rail);
    if (!this.placing) return undefined;
    const place = this.places.get(words[at]) ?? { bytes: new Uint8Array(length + 3), offset: 3, length };
    this.places.set(words[at], place);
    return place;
  }

  railReady(rail: Rail): void {
    this.hear('railReady', rail);
    this.readies.set(rail, this.readiesOf(rail) + 1);
  }

  railDown(rail: Rail, reason: string): void {
    this.hear('railDown', rail);
    this.down.add(rail);
    this.trouble = `the rail went down: ${reason}`;
  }

  railUp(rail: Rail): void {
    this.hear('railUp', rail);
    this.down.delete(rail);
  }

  isDown(rail: Rail): boolean {
    return this.down.has(rail);
  }

  /** For the sink's methods, and the callbacks of transfers. */
  hear(call: string, rail: Rail): void {
    if (this.inside !== undefined) this.breach ??= `${call} was called from inside ${this.inside}()`;
    if (this.closed.has(rail))
      this.breach ??= `${call} was called for a rail that had been forgotten or closed`;
  }

  private take(frame: Frame, rail: Rail): void {
    this.breach ??= this.misdelivery(frame, rail);
    this.lastIds.set(rail, frame.id);
    frame.arrivedOn ??= rail;
  }

  private misdelivery({ id, from, to }: Frame, rail: Rail): string | undefined {
    const { rank } = this;
    if (!from.secret.equals(rank.secret)) return "a frame arrived from a process without the job's secret";
    if (to !== rank.rank) return `a frame for rank ${to} arrived at rank ${rank.rank}`;
    if (!rank.knows(from)) return "a frame arrived from an incarnation other than that of the peer's card";
    if (!rank.railsTo(from.rank).includes(rail))
      return `a frame from rank ${from.rank} arrived on a rail that railsTo(${from.rank}) does not give`;
    if (id <= (this.lastIds.get(rail) ?? -1) && !rail.record.needsAck)
      return 'a frame arrived twice or out of order, and the record does not have needsAck';
    return undefined;
  }
}
