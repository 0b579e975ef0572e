export type { Layout } from './coll/layout.js';
export type { Collectives } from './collectives.js';
export type { CartesianCommunicator, Communicator, HostPlace, Neighbours } from './communicator.js';
export type { GridOptions } from './grid.js';
export type { NamedOp, Op } from './ops/op.js';
export { type Located, maxLoc, minLoc } from './ops/scalar.js';
export { type Pool, type TaskItems, type TaskResult, withPool } from './pool/pool.js';
export type { Tasks } from './pool/protocol.js';
export type { Received, ValueCalls } from './value-calls.js';
