// The reading side's shapes, remembered from one value to the next by their bytes.
import type { Members } from './encoder.js';

const SLOTS = 1024;
const MAX_KEPT_BYTES = 2048;

/** Makes the objects of one shape. */
export class Builder {
  /** Whether assigning would run into what objects inherit, as it does for `__proto__`. */
  private readonly shadows: boolean;

  constructor(readonly keys: readonly string[]) {
    this.shadows = keys.some((key) => key in Object.prototype);
  }

  /** Readies `object` to have its properties assigned, in order. */
  prepare<T extends object>(object: T): T & Members {
    if (this.shadows) {
      for (const key of this.keys)
        Object.defineProperty(object, key, { writable: true, enumerable: true, configurable: true });
    }
    return object as T & Members;
  }
}

const kept: ({ spelling: Uint8Array; builder: Builder } | undefined)[] = Array.from({ length: SLOTS });

/** The builder for the keys spelt in a range of `bytes`, if it is remembered. */
export function recall(bytes: Uint8Array, start: number, length: number): Builder | undefined {
  const entry = kept[slotOf(bytes, start, length)];
  if (entry === undefined) return undefined;
  const { spelling } = entry;
  if (spelling.length !== length) return undefined;
  for (let index = 0; index < length; index++) if (spelling[index] !== bytes[start + index]) return undefined;
  return entry.builder;
}

export function remember(bytes: Uint8Array, start: number, length: number, builder: Builder): Builder {
  if (length > MAX_KEPT_BYTES) return builder;
  kept[slotOf(bytes, start, length)] = {
    spelling: new Uint8Array(bytes.subarray(start, start + length)),
    builder,
  };
  return builder;
}

function slotOf(bytes: Uint8Array, start: number, length: number): number {
  let hash = 0;
  for (let at = start; at < start + length; at++) hash = (Math.imul(hash, 31) + bytes[at]) | 0;
  return hash & (SLOTS - 1);
}
