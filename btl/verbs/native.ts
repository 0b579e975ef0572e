// The addon's verbs module; csrc/verbs/verbs.h says what each call does. A negative number is an errno.
import { nativeModule } from '../../lib/base/addon.js';

export type PortHandle = { readonly kind: 'port' };
export type PairHandle = { readonly kind: 'pair' };
export type MemoryHandle = { readonly kind: 'memory' };
export type WindowHandle = { readonly kind: 'window' };

export interface PortState {
  readonly active: boolean;
  readonly ethernet: boolean;
  readonly iwarp: boolean;
  readonly windows: boolean;
  readonly lid: number;
  readonly mtu: number;
  readonly width: number;
  readonly speed: number;
  readonly maxReceives: number;
  readonly maxMessage: number;
}

export interface GidEntry {
  readonly bytes: Buffer;
  readonly index: number;
  readonly port: number;
  readonly type: number;
  readonly interfaceName: string;
}

export const COMPLETION_BATCH = 32;
export const SEND_QUEUE_DEPTH = 64;
export const KEY_BYTES = 20;

/** The words of a completion. */
export const enum Completion {
  Pair,
  Status,
  Id,
  Length,
  Immediate,
  Words,
}

/** The words of a send. */
export const enum Send {
  Id,
  Flags,
  Offset,
  Length,
  Immediate,
  Words,
}

export const enum SendFlag {
  None = 0,
  Signalled = 1,
  Inline = 2,
  PathTest = 4,
}

export const enum Access {
  None = 0,
  LocalWrite = 1,
  RemoteRead = 2,
  RemoteWrite = 4,
  Windows = 8,
}

export const enum PortEvent {
  Changed = 1,
  DeviceFailed = 2,
}

/** Of enum ibv_wc_status. */
export const enum Status {
  Success = 0,
  Flushed = 5,
  RemoteAccess = 10,
  RetriesExceeded = 12,
}

interface NativeVerbs {
  /** Absent, with all the rest, when the addon was built without libibverbs' headers. */
  load?(): string | undefined;
  statusText(status: number): string;
  forkSafe(): number;
  raiseLockLimit(): number;

  openPort(device: string, number: number): PortHandle | number;
  closePort(port: PortHandle): void;
  queryPort(port: PortHandle): PortState | number;
  listGids(port: PortHandle): GidEntry[];
  eventFd(port: PortHandle): number;
  takeEvents(port: PortHandle): number;
  activate(
    port: PortHandle,
    pool: Uint8Array,
    bufferBytes: number,
    receiveCount: number,
    completions: Int32Array,
    send: Int32Array,
  ): number;
  poll(port: PortHandle): number;
  recycle(port: PortHandle): void;
  arm(port: PortHandle): number;
  takeWakeUp(port: PortHandle): void;

  openPair(port: PortHandle, gidIndex: number, firstPacket: number): PairHandle | number;
  closePair(pair: PairHandle): void;
  describePair(pair: PairHandle): { number: number; inlineBytes: number; endpoint: Buffer };
  connect(pair: PairHandle, endpoint: Uint8Array): number;
  connected(pair: PairHandle): number;
  send(pair: PairHandle): number;
  transfer(
    pair: PairHandle,
    id: number,
    write: boolean,
    memory: MemoryHandle,
    offset: number,
    key: Uint8Array,
    keyOffset: number,
    length: number,
  ): number;

  register(
    port: PortHandle,
    bytes: Uint8Array,
    offset: number,
    length: number,
    access: number,
  ): MemoryHandle | number;
  deregister(memory: MemoryHandle): number;
  writeKey(memory: MemoryHandle, key: Uint8Array): void;
  openBinder(port: PortHandle, gidIndex: number): number;
  openWindow(
    memory: MemoryHandle,
    offset: number,
    length: number,
    access: number,
    key: Uint8Array,
  ): WindowHandle | number;
  closeWindow(window: WindowHandle): number;
  keyCovers(key: Uint8Array, offset: number, length: number): number;
}

export const native = nativeModule<NativeVerbs>('verbs');
