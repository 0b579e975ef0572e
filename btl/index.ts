// `hawser/btl`: what the module of a transport imports.
import { sockets as allSockets, type Sockets as AllSockets } from '../lib/base/sockets.js';
import { Commit as InlinedCommit } from './btl.js';
import { Opcode as InlinedOpcode } from './one-sided.js';

export { type ErrorCode, HawserError } from '../lib/base/errors.js';
export { type Poller, READABLE, WRITABLE } from '../lib/base/poller.js';
export { describeErrno, orThrow, WOULD_BLOCK } from '../lib/base/sockets.js';
export type { Timer, Timers } from '../lib/base/timers.js';
export { bytes, integer, list, onOrOff, powerOfTwo, seconds } from '../lib/settings/setting.js';
export type { Setting, SettingsTable, ValuesOf } from '../lib/settings/setting.js';
export type { Settings } from '../lib/settings/table.js';
export { BTL_VERSION, HEADER_BYTES, HEADER_WORDS, MAX_KEY_BYTES, MIN_SEND_SIZE, NO_RDMA } from './btl.js';
export type { Btl, BtlContext, BtlModule, BtlRecord, BtlReport, Card } from './btl.js';
export type { Outlet, Rail, RailSink, Region, Span, Transfer } from './btl.js';
export type { Adapter, OneSidedBtl, QueuePair, QueuePairSink } from './one-sided.js';
export type { RdmaPath, Registration, WorkRequest } from './one-sided.js';

// Hawser's own code has the members of these two inlined, which another compilation cannot do.
export type Commit = InlinedCommit;
export const Commit = {
  Now: InlinedCommit.Now,
  Soon: InlinedCommit.Soon,
  Lent: InlinedCommit.Lent,
  Streamed: InlinedCommit.Streamed,
} as const satisfies Record<keyof typeof InlinedCommit, Commit>;

export type Opcode = InlinedOpcode;
export const Opcode = {
  Write: InlinedOpcode.Write,
  Read: InlinedOpcode.Read,
  FetchAdd: InlinedOpcode.FetchAdd,
  CompareSwap: InlinedOpcode.CompareSwap,
} as const satisfies Record<keyof typeof InlinedOpcode, Opcode>;

export type Sockets = Pick<
  AllSockets,
  | ('read' | 'write' | 'writePair' | 'close' | 'waitFor')
  | ('listenTcp' | 'connectTcp' | 'listenUnix' | 'connectUnix' | 'accept' | 'localPort' | 'socketError')
>;
/** Sockets as descriptors, for the poller. Node's own need the event loop, which stands still in a Sync call. */
export const sockets: Sockets = allSockets;
