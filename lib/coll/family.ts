import { HawserError } from '../base/errors.js';
import type { Stack } from '../comm/stack.js';

import { Scratch } from './scratch.js';

const MAX_CONTEXT = 2 ** 31 - 2;

/** What a checkpoint must hold for later collectives to carry the same numbers in a replay. */
export interface FamilyState {
  readonly reserved: number;
  readonly sequences: readonly (readonly [context: number, sequence: number])[];
}

/** One communicator's count of its collectives. */
interface Numbered {
  sequence: number;
  readonly outstanding: number;
}

/** What the communicators of one rank share. */
export class Family {
  readonly scratch: Scratch = new Scratch();
  readonly groups: Map<number, Numbered> = new Map();
  private reserved: number = 0;

  constructor(readonly stack: Stack) {}

  /**
   * An even context that no other rank will offer. It is taken when the program makes the call,
   * so it does not depend on the order in which collectives finish.
   */
  reserveContext(): number {
    const context = 2 * (1 + this.reserved * this.stack.size + this.stack.rank);
    if (2 * (this.reserved + 1) * this.stack.size > MAX_CONTEXT) {
      const message = `a job of ${this.stack.size} ranks can make no more than ${this.reserved} communicators`;
      throw new HawserError('HAWSER_INVALID_STATE', message);
    }
    this.reserved++;
    return context;
  }

  /** Whether a collective is outstanding. */
  get busy(): boolean {
    return [...this.groups.values()].some((group) => group.outstanding > 0);
  }

  save(): FamilyState {
    const sequences = [...this.groups].map(([context, group]) => [context, group.sequence] as const);
    return { reserved: this.reserved, sequences };
  }

  load(state: FamilyState): void {
    this.reserved = state.reserved;
    for (const [context, sequence] of state.sequences) {
      const group = this.groups.get(context);
      if (group) group.sequence = sequence;
    }
  }
}
