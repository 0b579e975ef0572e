// What a transport offers windows, if its adapters reach a peer's memory with no help from the peer's CPU.
import type { Btl, Region, Span } from './btl.js';

export const enum Opcode {
  Write,
  Read,
  /** These two take 8 bytes: an operand, which the value before replaces. What a swap expects lies after it. */
  FetchAdd,
  CompareSwap,
}

/** Local memory that an adapter may read and write. */
export interface Registration {
  release(): void;
}

/** The local end of some paths. */
export interface Adapter {
  readonly btl: string;
  readonly name: string;
  /** Opens all of a buffer that owns its pages, until the region closes. A string says why it cannot. */
  expose(buffer: ArrayBuffer, atomics: boolean): Region | string;
  /** As a rail's. */
  registrationPays(span: Span): boolean;
  /** Undefined past a locked-memory limit. The caller keeps the bytes in place. */
  register(span: Span): Registration | undefined;
}

export interface WorkRequest {
  readonly opcode: Opcode;
  readonly local: Registration;
  /** From the start of the span that was registered. */
  readonly localOffset: number;
  /** It comes from the wire, so it is checked. */
  readonly key: Uint8Array;
  readonly keyOffset: number;
  readonly length: number;
}

/** As a RailSink, it is never called from inside a method of its queue pair, nor once that is closed. */
export interface QueuePairSink {
  connected(): void;
  /** The oldest request has. A write's bytes are visible once a later read has completed. */
  completed(): void;
  /** It is of no more use. Each request that is left may have been done, or may yet be, until the far end is closed. */
  failed(reason: string): void;
}

/** One end of a reliable connection, which carries out requests in order and once each. */
export interface QueuePair {
  /** What the other end connects to. */
  readonly address: string;
  /** The end that posts connects last, and tests the path. The address comes from the wire, so it is checked. */
  connect(address: string): void;
  /** The request stays as it is until it completes. */
  post(request: WorkRequest): void;
  /** On return, nothing touches this rank's memory by way of it. */
  close(): void;
}

/** A local adapter and one of a peer's. */
export interface RdmaPath {
  readonly adapter: Adapter;
  /** It is for when the others have failed. */
  readonly standby: boolean;
  /** Updates are atomic only within an adapter. This says that the path has them, and ends at the peer's one for them. */
  readonly atomic: boolean;
  /** A shorter run of memory is copied, and not used in place. */
  readonly inPlaceBytes: number;
  /** Of a request. */
  readonly maxBytes: number;
  /** Why messages last found it to be dead, if they did. */
  failure(): string | undefined;
  /**
   * A string says why there can be none.
   * @param depth How many requests may be outstanding. 0 at the end that posts none.
   */
  open(depth: number, sink: QueuePairSink): QueuePair | string;
}

/** Any transport, with what only some have. */
export interface OneSidedBtl extends Btl {
  /** The ways to a peer's windows, or to this rank's own, the best first. Both ends have the same list. */
  pathsTo?(peer: number): readonly RdmaPath[];
}
