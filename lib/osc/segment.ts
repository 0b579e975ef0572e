// The memory under a part: private, or a memfd that the host's other ranks map.
import { closeSync } from 'node:fs';
import { totalmem } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { allocatePages } from '../base/alloc.js';
import { type FileKey, keyOfFile, openByKey } from '../base/file-keys.js';
import { native } from './native.js';

export interface Segment {
  readonly memory: ArrayBuffer;
  /** How others find it, until `withdraw`. */
  readonly key?: FileKey;
}

/** A string says why there is none. */
export function makeSegment(bytes: number, shared: boolean): Segment | string {
  // The kernel would kill the process rather than refuse.
  if (bytes > totalmem()) return `its host has only ${totalmem()}`;
  if (!shared) {
    const memory = allocatePages(bytes);
    return memory === undefined ? 'ENOMEM' : { memory };
  }
  const fd = native.create(bytes);
  if (fd < 0) return getSystemErrorName(fd);
  const memory = native.map(fd, bytes);
  if (typeof memory !== 'number') return { memory, key: keyOfFile(fd) };
  closeSync(fd);
  return getSystemErrorName(memory);
}

export function withdraw({ key }: Segment): void {
  if (key !== undefined) closeSync(key.fd);
}

/** Undefined if this process cannot reach the maker's memory. */
export function joinSegment(key: FileKey, bytes: number): ArrayBuffer | undefined {
  const fd = openByKey(key);
  if (fd === undefined) return undefined;
  const memory = native.map(fd, bytes);
  closeSync(fd);
  return typeof memory === 'number' ? undefined : memory;
}
