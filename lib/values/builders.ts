// The reading side's shapes, remembered from one value to the next by their bytes.
import { compile, literal, USES_BEFORE_COMPILING } from './compile.js';

const SLOTS = 1024;
const MAX_KEPT_BYTES = 2048;

type ReadObject = (decoder: { item(depth: number): unknown }, depth: number) => object;

/** Makes the objects of one shape. */
export class Builder {
  /** Whether assigning would run into what objects inherit, as it does for `__proto__`. */
  readonly shadows: boolean;
  /** Set once the shape has been used often. The object does not exist until its members do. */
  read: ReadObject | undefined = undefined;
  private uses: number = 0;

  constructor(readonly keys: readonly string[]) {
    this.shadows = keys.some((key) => key in Object.prototype);
  }

  noteUse(): void {
    if (++this.uses !== USES_BEFORE_COMPILING) return;
    // Unless it is computed, `__proto__` in a literal sets the prototype.
    const names = this.keys.map((key) => (key === '__proto__' ? `[${literal(key)}]` : literal(key)));
    this.read = compile(
      'decoder, depth',
      `return { ${names.map((name) => `${name}: decoder.item(depth)`)} };`,
    );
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
