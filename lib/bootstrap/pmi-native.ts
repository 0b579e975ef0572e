import { nativeModule } from '../base/addon.js';

/** See csrc/pmi/pmi.h. */
export interface NativePmi {
  adopt(fd: number): boolean;
  send(fd: number, request: string): void;
  sendAtExit(fd: number, request: string): void;
}

/** See csrc/pmix/client.h. While `whyUnavailable` gives a reason, the rest may be missing. */
export interface NativePmix {
  whyUnavailable(): string | undefined;
  readonly FENCED: number;
  readonly SERVER_LOST: number;
  open(): { rank: number; size: number; localSize: number; eventFd: number };
  close(): void;
  put(key: string, text: string): void;
  fence(): void;
  get(rank: number, key: string): string;
  host(rank: number): number;
  abortAtExit(status: number): void;
  describe(status: number): string;
}

export const nativePmi = (): NativePmi => nativeModule('pmi');
export const nativePmix = (): NativePmix => nativeModule('pmix');
