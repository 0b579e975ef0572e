import { createHash } from 'node:crypto';

/** Short text that differs if any bit of `array` does, for comparing runs. */
export function digestOf(array: NodeJS.ArrayBufferView): string {
  return createHash('sha256').update(array).digest('hex').slice(0, 16);
}
