import { mixSize } from '../base/hash.js';

/** What the ranks must agree on, beside the root, the operator and the size. */
export interface Terms {
  readonly id: number;
  readonly name: string;
  /** Of an element. */
  readonly bytes?: number;
}

export function termsOf(name: string): Terms {
  let id = 0;
  for (let index = 0; index < name.length; index++) id = mixSize(id, name.charCodeAt(index));
  return { id, name };
}

export const NO_TERMS: Terms = termsOf('');
/** For calls that take any kind of buffer. */
export const BYTES: Terms = termsOf('bytes');
