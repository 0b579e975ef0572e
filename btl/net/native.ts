import { nativeModule } from '../../lib/base/addon.js';

/** What `health` finds. A negative result is an errno. */
export const enum Health {
  Fine,
  /** Nothing has come for a while and nothing is on its way, so the kernel cannot tell. */
  Quiet,
  /** The peer's kernel has answered none of several tries. */
  Dead,
}

interface NativeTcp {
  /** Has the kernel probe an idle connection, and fail it when the probes go unanswered. */
  keepAlive(fd: number, wanted: boolean): number;
  /** Sets a connection up to carry data. */
  tune(fd: number, loopback: boolean): number;
  /** Closes with a reset, and drops what has not been sent. */
  reset(fd: number): number;
  /** `state` is the caller's to keep between calls, and starts as zeros. */
  health(fd: number, state: Uint32Array, quietMs: number): Health | number;
}

export const tcpSocket: NativeTcp = nativeModule<NativeTcp>('tcp');
export const HEALTH_STATE_WORDS = 2;
