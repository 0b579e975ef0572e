import type { Adapter, Registration } from '../../../btl/one-sided.js';
import { alloc } from '../../base/alloc.js';

export const STAGE_BYTES = 2 ** 17;
const MOST_SPARES = 4;
/** So that the adapter and the CPU never write to one cache line. */
const ALIGNMENT = 64;

/** Registered memory, handed out from its start until all of that is back. */
export class Stage {
  used: number = 0;
  users: number = 0;

  constructor(
    readonly bytes: Uint8Array,
    readonly registration: Registration,
  ) {}

  /** Gives its offset. */
  take(length: number): number {
    const at = this.used;
    this.used = (at + length + ALIGNMENT - 1) & -ALIGNMENT;
    this.users++;
    return at;
  }
}

export interface Starved {
  advance(): void;
}

/** One adapter's bounce buffers, which all its links share. There are as many as are in use, if the limit allows. */
export class Staging {
  private readonly spares: Stage[] = [];
  private readonly starved: Set<Starved> = new Set();

  /** Undefined past a locked-memory limit. */
  static open(adapter: Adapter): Staging | undefined {
    const first = makeStage(adapter);
    return first && new Staging(adapter, first);
  }

  private constructor(
    private readonly adapter: Adapter,
    private current: Stage,
  ) {}

  /** Without one, `waiter` hears when there is. */
  withRoom(length: number, waiter: Starved): Stage | undefined {
    if (this.current.used + length <= STAGE_BYTES) return this.current;
    const stage = this.spares.pop() ?? (this.starved.size === 0 ? makeStage(this.adapter) : undefined);
    if (stage === undefined) this.starved.add(waiter);
    else this.current = stage;
    return stage;
  }

  give(stage: Stage): void {
    if (--stage.users > 0) return;
    stage.used = 0;
    if (stage === this.current) return;
    if (this.spares.length < MOST_SPARES) this.spares.push(stage);
    else stage.registration.release();
  }

  /** Call after `give`. */
  feedStarved(): void {
    const { starved } = this;
    if (starved.size === 0 || (this.current.users > 0 && this.spares.length === 0)) return;
    const waiters = [...starved];
    starved.clear();
    for (const waiter of waiters) waiter.advance();
  }
}

function makeStage(adapter: Adapter): Stage | undefined {
  const bytes = alloc(Uint8Array, STAGE_BYTES);
  const registration = adapter.register({ bytes, offset: 0, length: STAGE_BYTES });
  return registration && new Stage(bytes, registration);
}
