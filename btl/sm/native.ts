import { nativeModule } from '../../lib/base/addon.js';

/** csrc/sm/sm.h describes each call. A negative number is an errno. */
export interface NativeSm {
  createSegment(size: number): number;
  mapSegment(fd: number, size: number): ArrayBuffer | number;

  peer(fd: number): { pid: number; uid: number };
  offer(fd: number, bytes: Uint8Array, offset: number, length: number, passed: number): number;
  peek(fd: number, into: Uint8Array, offset: number, length: number): { count: number; passed: number };
  refuse(fd: number): number;

  witness(): number;
  copy(
    pid: number,
    witness: number,
    remote: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
    write: boolean,
  ): number;
  allowCopies(ancestor: number): number;
}

export const native: NativeSm = nativeModule<NativeSm>('sm');
