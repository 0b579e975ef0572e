import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { nativeModule } from './addon.js';
import { HawserError } from './errors.js';

/** Thin calls on descriptors. New ones are non-blocking and close on exec. A failure is a negative errno. */
export interface Sockets {
  /** 0 at the end of the stream. Never blocks on a socket, whatever its flags. */
  read(fd: number, bytes: Uint8Array, offset: number, length: number): number;
  /** The bytes taken. Never blocks on a socket, nor raises SIGPIPE. */
  write(fd: number, bytes: Uint8Array, offset: number, length: number): number;
  /** Writes two ranges to a socket in one system call. */
  writePair(
    fd: number,
    head: Uint8Array,
    headOffset: number,
    headLength: number,
    body: Uint8Array,
    bodyOffset: number,
    bodyLength: number,
  ): number;
  close(fd: number): number;

  /** Addresses are numeric, and `::` takes IPv4 too. Port 0 picks a free one. */
  listenTcp(address: string, port: number): number;
  /**
   * Starts to connect: wait until it is writable, then ask `socketError`.
   * An empty `source` address or `device` leaves the choice to the kernel.
   */
  connectTcp(address: string, port: number, source: string, device: string): number;
  /** Names are in the abstract namespace, and are given without the leading NUL. */
  listenUnix(name: string): number;
  /** Connects at once, or fails with EAGAIN when the listener's queue is full. */
  connectUnix(name: string): number;
  accept(listener: number): number;

  localPort(fd: number): number;
  /** One end of a TCP socket. The address is empty if the kernel no longer knows it. */
  nameOf(fd: number, remote: boolean): { address: string; port: number };
  /** Takes the pending error, or gives 0. */
  socketError(fd: number): number;
  /** Blocks for READABLE or WRITABLE, and gives the events. 0 on a signal or when the time ran out; -1 ms has no limit. */
  waitFor(fd: number, events: number, timeoutMs: number): number;

  /** Unlike Node's own list, this has the interfaces that lack a carrier. A label is such as eth0 or eth0:1. */
  listAddresses(): { label: string; cidr: string; carrier: boolean }[] | number;
}

export const sockets: Sockets = nativeModule<Sockets>('sockets');

/** The result of a call that would have had to wait. */
export const WOULD_BLOCK: number = -constants.errno.EAGAIN;

/** Such as "ECONNREFUSED: connection refused". */
export function describeErrno(result: number): string {
  return getSystemErrorMap().get(result)?.join(': ') ?? `errno ${-result}`;
}

/** Passes on a call's result, or throws HAWSER_SYSTEM: "cannot `action`", and the cause. */
export function orThrow(result: number, action: string): number {
  if (result >= 0) return result;
  throw new HawserError('HAWSER_SYSTEM', `cannot ${action} (${describeErrno(result)})`);
}
