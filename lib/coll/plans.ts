import { mixSize } from '../base/hash.js';
import type { Plan } from './plan.js';
import { type Call, CALL_IDS } from './signature.js';

/** A program with more shapes of call than this compiles some of them again. */
const MAX_PLANS = 512;

/** A plan, and all of this rank's arguments that it depends on. Finding one shows that they pass the checks. */
class Entry {
  /** The one of the same call that was found after this, the last time. Loops take their shapes in turn. */
  successor: Entry = this;

  constructor(
    readonly plan: Plan,
    readonly kind: string,
    readonly length: number,
    readonly extent: number,
    readonly op: string,
    readonly root: unknown,
    readonly shape: readonly number[] | undefined,
    readonly next: Entry | undefined,
  ) {}

  fits(
    kind: string,
    length: number,
    extent: number,
    op: string,
    root: unknown,
    shape: readonly number[] | undefined,
  ): boolean {
    return (
      this.length === length &&
      this.extent === extent &&
      this.kind === kind &&
      this.op === op &&
      this.root === root &&
      (this.shape === shape || sameNumbers(this.shape, shape))
    );
  }
}

function sameNumbers(a: readonly number[] | undefined, b: readonly number[] | undefined): boolean {
  if (a === undefined || b === undefined || a.length !== b.length) return false;
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

function hashOf(call: Call, length: number, root: unknown, shape: readonly number[] | undefined): number {
  let hash = mixSize(typeof root === 'number' ? root : 0, length);
  if (shape !== undefined)
    for (let index = 0; index < shape.length; index++) hash = mixSize(hash, shape[index]);
  return ((hash << 7) >>> 1) | call.id;
}

/** The plans of one communicator's recent calls. */
export class Plans {
  private readonly buckets: Map<number, Entry> = new Map();
  /** The last of each call. */
  private readonly recent: (Entry | undefined)[] = new Array(CALL_IDS).fill(undefined);
  private count: number = 0;

  /**
   * @param kind The element type. It and `op` are always strings, empty if need be, which V8 compares as pointers.
   * @param length In bytes, of this rank's part.
   * @param extent Any other length, or flag.
   * @param shape Layouts.
   */
  find(
    call: Call,
    kind: string,
    length: number,
    extent: number,
    op: string,
    root: unknown,
    shape: readonly number[] | undefined,
  ): Plan | undefined {
    const last = this.recent[call.id];
    let entry = last?.successor;
    if (entry === undefined || !entry.fits(kind, length, extent, op, root, shape)) {
      entry = this.buckets.get(hashOf(call, length, root, shape));
      while (entry !== undefined && !entry.fits(kind, length, extent, op, root, shape)) entry = entry.next;
      if (entry === undefined) return undefined;
      if (last !== undefined) last.successor = entry;
    }
    if (entry !== last) this.recent[call.id] = entry;
    return entry.plan;
  }

  add(
    plan: Plan,
    kind: string,
    length: number,
    extent: number,
    op: string,
    root: unknown,
    shape: readonly number[] | undefined,
  ): Plan {
    if (++this.count > MAX_PLANS) {
      this.buckets.clear();
      this.recent.fill(undefined);
      this.count = 1;
    }
    const hash = hashOf(plan.call, length, root, shape);
    const entry = new Entry(plan, kind, length, extent, op, root, shape, this.buckets.get(hash));
    this.buckets.set(hash, (this.recent[plan.call.id] = entry));
    return plan;
  }
}
