// The addon's verbs module; csrc/verbs/verbs.h says what each call does. A negative number is an errno.
import { nativeModule } from '../../lib/base/addon.js';

export type PortHandle = { readonly kind: 'port' };
/** Addresses, or where a call gives one, an errno. */
export type DomainHandle = number;
export type ConnectionHandle = number;
export type MemoryHandle = number;
export type WindowHandle = number;

export interface PortState {
  readonly active: boolean;
  readonly ethernet: boolean;
  readonly iwarp: boolean;
  readonly atomics: boolean;
  /** A memory window's key opens all of the registration under it. */
  readonly looseWindows: boolean;
  readonly lid: number;
  readonly mtu: number;
  readonly width: number;
  readonly speed: number;
  /** Of a shared receive queue. 0 if the device has none. */
  readonly maxReceives: number;
  readonly maxMessage: number;
  /** The length of its table of them. */
  readonly partitionKeys: number;
}

export interface GidEntry {
  readonly bytes: Buffer;
  readonly index: number;
  readonly port: number;
  readonly type: number;
  readonly interfaceName: string;
}

export const COMPLETION_BATCH = 32;
/** Of the send queues, by Size. */
export const DEPTHS: readonly number[] = [128, 32];
export const KEY_BYTES = 20;

/** Each size of buffer has queues of its own. */
export const enum Size {
  Small,
  Large,
}

/** The words of a completion. */
export const enum Completion {
  QueuePair,
  Status,
  Id,
  Length,
  Immediate,
  Words,
}

/** What `poll`, `send` and `postReceive` take and give: in `addresses`, and then in `request`. */
export const enum Address {
  Port,
  Connection,
  Memory,
  Count,
}

export const enum Request {
  Size = 2 * Address.Count,
  Id,
  Flags,
  Offset,
  Length,
  Immediate,
  Result,
}

/** What `access` takes besides: the first two in `addresses`, then words of `request`, and last the key's bytes. */
export const enum AccessField {
  Offset = 7,
  KeyOffset,
  Opcode = 2 * (KeyOffset + 1),
  Length,
  Key,
}

export const enum SendFlag {
  None = 0,
  Signalled = 1,
  Inline = 2,
}

export const enum Access {
  None = 0,
  LocalWrite = 1,
  RemoteRead = 2,
  RemoteWrite = 4,
  Windows = 8,
  RemoteAtomic = 16,
  Ordered = 32,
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

  pageBytes(): number;
  readonly request?: ArrayBuffer;
  poll(): void;
  send(): void;
  postReceive(): void;
  access(): void;

  openPort(device: string, number: number): PortHandle | number;
  closePort(port: PortHandle): void;
  portAddress(port: PortHandle): number;
  queryPort(port: PortHandle): PortState | number;
  listGids(port: PortHandle): GidEntry[];
  partitionKey(port: PortHandle, index: number): number;
  hasWindows(port: PortHandle): number;
  eventFd(port: PortHandle): number;
  takeEvents(port: PortHandle): number;
  activate(port: PortHandle, completions: Int32Array): number;
  recycle(port: PortHandle): void;
  arm(port: PortHandle): number;
  takeWakeUp(port: PortHandle): void;
  reap(port: PortHandle): number;

  openDomain(port: PortHandle, guarded: boolean): DomainHandle;
  closeDomain(domain: DomainHandle): void;
  /** For each size: the offset of the first buffer, the length of each, and their count. */
  shareReceives(domain: DomainHandle, memory: MemoryHandle, buffers: Int32Array): number;

  openConnection(
    domain: DomainHandle,
    route: Int32Array,
    firstPacket: number,
    ownReceives: Int32Array,
  ): ConnectionHandle;
  openOneSided(domain: DomainHandle, route: Int32Array, firstPacket: number, depth: number): ConnectionHandle;
  closeConnection(connection: ConnectionHandle): void;
  describeConnection(connection: ConnectionHandle): {
    smallNumber: number;
    largeNumber: number;
    inlineBytes: number;
    endpoint: Buffer;
  };
  connect(connection: ConnectionHandle, endpoint: Uint8Array): number;
  connected(connection: ConnectionHandle): number;
  transfer(
    connection: ConnectionHandle,
    id: number,
    write: boolean,
    memory: MemoryHandle,
    offset: number,
    key: Uint8Array,
    keyOffset: number,
    length: number,
  ): number;

  register(
    domain: DomainHandle,
    bytes: Uint8Array,
    offset: number,
    length: number,
    access: number,
  ): MemoryHandle;
  registerBuffer(domain: DomainHandle, buffer: ArrayBuffer, access: number): MemoryHandle;
  deregister(memory: MemoryHandle): number;
  writeKey(memory: MemoryHandle, offset: number, length: number, key: Uint8Array): void;
  openBinder(domain: DomainHandle, route: Int32Array): number;
  openWindow(
    memory: MemoryHandle,
    offset: number,
    length: number,
    access: number,
    key: Uint8Array,
  ): WindowHandle;
  closeWindow(window: WindowHandle): number;
  keyCovers(key: Uint8Array, offset: number, length: number): number;
}

export const native = nativeModule<NativeVerbs>('verbs');
export const request: Int32Array = new Int32Array(native.request ?? new ArrayBuffer(0));
export const addresses: Float64Array = new Float64Array(request.buffer);
