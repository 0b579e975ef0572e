import { nativeModule } from '../base/addon.js';

/** The system calls that both ends of the link need and Node lacks. Descriptors are close-on-exec. */
interface LaunchNative {
  /** The bytes waiting in a socket, or in a pipe given either of its ends. */
  unread(fd: number): number;
  isBlocking(fd: number): boolean;
  duplicate(fd: number): number;
  /** The process at the other end of a Unix socket. */
  peerPid(fd: number): number;
  pipe(): [read: number, write: number];
  getAffinity(): number[];
  /** Binds the calling thread, and so the processes that it then starts. */
  setAffinity(cpus: readonly number[]): void;
  /** From now on the signal is noted as it arrives, and does not end the process. Its listeners still run. */
  noteSignal(signal: number): void;
  signalNoted(): boolean;
  /** Ends the process, from any thread, and runs no handlers. */
  exitAtOnce(status: number): never;
}

export const launchNative: LaunchNative = nativeModule<LaunchNative>('launch');
