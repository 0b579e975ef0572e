// Keeps a buffer's bytes in place while a peer or an adapter uses them, whatever the program does to the buffer.
import { nativeModule } from './addon.js';
import { isAllocated } from './alloc.js';

interface NativePin {
  /** Holds V8's backing store, and gives a number to let go of it by. */
  hold(buffer: ArrayBuffer): number;
  release(held: number): void;
  isDetachable(buffer: ArrayBuffer): boolean;
  watch(view: Uint8Array): number;
  isFreed(watched: number): number;
  unwatch(watched: number): void;
}

const native = nativeModule<NativePin>('pin');

/** Before Node 24, `transfer(newLength)` reallocates the bytes under whoever holds them, unless they are `alloc`'s. */
const TRANSFER_FREES = 'transfer' in ArrayBuffer.prototype && Number.parseInt(process.versions.node) < 24;

function nothingToDo(): void {}

/** Gives the function that lets go, or undefined if it cannot. The caller keeps a reference to the buffer meanwhile. */
export function pin(buffer: ArrayBufferLike): (() => void) | undefined {
  if (buffer[Symbol.toStringTag] === 'SharedArrayBuffer' || isAllocated(buffer)) return nothingToDo;
  const unshared = buffer as ArrayBuffer & { resizable?: boolean };
  // Shrinking gives the pages back. WebAssembly's buffers cannot be transferred.
  if (unshared.resizable === true || (TRANSFER_FREES && native.isDetachable(unshared))) return undefined;
  let held = native.hold(unshared);
  return () => {
    if (held >= 0) native.release(held);
    held = -1;
  };
}

/** Learns when V8 has freed a buffer's bytes. Unlike a WeakRef, it works in a program that never reaches the event loop. */
export class FreeWatch {
  private readonly watched: number;

  constructor(view: Uint8Array) {
    this.watched = native.watch(view);
  }

  get freed(): boolean {
    return native.isFreed(this.watched) !== 0;
  }

  /** Call once. */
  close(): void {
    native.unwatch(this.watched);
  }
}
