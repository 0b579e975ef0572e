import { MIN_SEND_SIZE } from '../../../btl/btl.js';
import { SequenceTracker } from '../../base/sequence-tracker.js';
import { Limit, unwrap } from '../wire.js';
import { Mask } from './mask.js';

export const enum Verdict {
  InOrder,
  /** New, but something before it is missing. */
  AfterGap,
  Duplicate,
  Malformed,
}

export const RUN_BYTES = 8;
export const MASK_BYTES = 12;
const MAX_RUNS = MIN_SEND_SIZE / 2 / RUN_BYTES;

/** The receiving half of DR for one peer: which fragments have arrived undamaged. */
export class Receiver {
  /** The vfrags that are whole. */
  readonly received: SequenceTracker;
  private readonly partial: Map<number, { readonly count: number; readonly mask: Mask }> = new Map();

  constructor(firstId: number) {
    this.received = new SequenceTracker(firstId);
  }

  /** Whether `received.next` alone says all that has arrived. */
  get gapless(): boolean {
    return this.partial.size === 0 && this.received.runs.length === 0;
  }

  has(word: number, index: number): boolean {
    const id = unwrap(word, this.received.next);
    return this.received.has(id) || this.partial.get(id)?.mask.has(index) === true;
  }

  /** Call only for a frame whose checksum is good. */
  record(word: number, index: number, count: number): Verdict {
    const { received } = this;
    const id = unwrap(word, received.next);
    if (index >= count || count > Limit.Fragments || id - received.next >= Limit.VfragWindow)
      return Verdict.Malformed;
    if (received.has(id)) return Verdict.Duplicate;
    let afterGap = id > received.next;

    let vfrag = this.partial.size === 0 ? undefined : this.partial.get(id);
    if (vfrag !== undefined || count > 1) {
      if (vfrag === undefined) this.partial.set(id, (vfrag = { count, mask: new Mask() }));
      if (vfrag.count !== count) return Verdict.Malformed;
      if (vfrag.mask.has(index)) return Verdict.Duplicate;
      afterGap ||= index !== vfrag.mask.count;
      vfrag.mask.set(index);
      if (vfrag.mask.count < count) return afterGap ? Verdict.AfterGap : Verdict.InOrder;
      this.partial.delete(id);
    }
    received.add(id);
    return afterGap ? Verdict.AfterGap : Verdict.InOrder;
  }

  /** An ack's payload: the runs of whole vfrags past the first gap, then the masks of partial ones, as many as fit. */
  report(): { runs: number; bytes: Uint8Array } {
    const words = this.received.runs.slice(0, 2 * MAX_RUNS);
    const runs = words.length / 2;
    for (const [id, { mask }] of this.partial) {
      if (words.length * 4 + MASK_BYTES > MIN_SEND_SIZE) break;
      words.push(id, mask.low, mask.high);
    }
    return { runs, bytes: new Uint8Array(new Int32Array(words).buffer) };
  }
}
