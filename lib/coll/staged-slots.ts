import { type Convertor, convertorOf } from '../data/convertor.js';
import { Staging } from '../data/staging.js';

import type { Slice } from './schedule.js';

/** Copies that stand in for a promise call's resizable buffers, which the program could shrink and regrow unseen. */
export class StagedSlots {
  private readonly stagings: Map<Convertor, Staging> = new Map();
  private readonly outputs: { readonly staging: Staging; readonly slice: Slice }[] = [];

  constructor(slots: Convertor[]) {
    slots.forEach((original, slot) => {
      if (!original.resizable) return;
      const staging = new Staging(original, 'copied');
      this.stagings.set((slots[slot] = convertorOf(staging.buffer)), staging);
    });
  }

  noteOutput(target: Convertor, slice: Slice): void {
    const staging = this.stagings.get(target);
    if (staging !== undefined) this.outputs.push({ staging, slice });
  }

  /** Hands over the results. False if a buffer has been lost. */
  writeBack(): boolean {
    return (
      [...this.stagings.values()].every((staging) => staging.writeBack(0, 0)) &&
      this.outputs.every(({ staging, slice }) => staging.writeBack(slice.offset, slice.length))
    );
  }
}
