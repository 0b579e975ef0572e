export type { FaultCounts } from '../btl/faults/index.js';
export type { CartesianCommunicator, Communicator, HostPlace, Neighbours } from './api/communicator.js';
export type { GridOptions } from './api/grid.js';
export type { MessageRequest, PersistentRequest } from './api/handles.js';
export type { ProbeStatus, Received, ReceivedArray, Status } from './api/status.js';
export * from './api/wait.js';
export type { LockOptions, Window, WindowOptions } from './api/window.js';
export { alloc } from './base/alloc.js';
export { type ErrorCode, HawserError } from './base/errors.js';
export type { NoOptions } from './base/options.js';
export type { RailStats } from './bml/bml.js';
export { NO_RANK, type SendOptions, type WaitOptions } from './comm/checks.js';
export { connect, type ConnectOptions, listen, type Listener, type ListenOptions } from './connect/index.js';
export type { Pending } from './comm/pending.js';
export type { HaloOptions } from './coll/calls/halo.js';
export type { Layout } from './coll/layout.js';
export type { NamedOp, Op } from './coll/ops/op.js';
export { type Located, maxLoc, minLoc } from './coll/ops/scalar.js';
export { type Pool, type TaskItems, type TaskResult, withPool } from './pool/pool.js';
export type { Tasks } from './pool/protocol.js';
export type { Data } from './data/convertor.js';
export {
  type Box,
  indexed,
  type IndexedRuns,
  Section,
  Section as Strided,
  strided,
  type StridedShape,
  subarray,
} from './data/section.js';
export type { ArrayType, Like, TypedArray } from './data/typed-array.js';
export type { Counters } from './pml/counters.js';
export { ANY_SOURCE, ANY_TAG } from './pml/pml.js';
export { abort, finalize, finalizeSync, init, progress, stats } from './runtime/index.js';
export type { Stats } from './runtime/stats.js';
export { type ArrayInfo, arrayInfo, arrayInfoSync } from './runtime/arrays.js';
export {
  checkpoint,
  checkpointJob,
  checkpointJobSync,
  checkpointSync,
  logged,
  restore,
  restoreSync,
} from './runtime/checkpoint.js';
