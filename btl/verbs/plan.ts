// How much memory each port locks.
import type { Settings } from '../../lib/settings/table.js';
import { MIN_SEND_SIZE } from '../btl.js';
import { frameBytes } from './frames.js';
import { DEPTHS, type PortState } from './native.js';

const CACHE_LINE_BYTES = 64;
const MOST_SMALL_PAYLOAD = 1024;
const MOST_SMALL_PER_LARGE = 16;
/** By Size. Each leaves room in its send queue. */
const MOST_CREDITS = [96, 16];
/** Where each peer has receive buffers of its own. */
const MOST_OWN_CREDITS = [64, 4];
const FEWEST_RECEIVES = 4;
/** Below this many buffers, shorter ones serve better than fewer. */
const FEW_RECEIVES = 16;
const MOST_POOL_BYTES = 2 ** 30;
/** A guarded domain's buffers take at most this part of the locked-memory limit. */
const GUARDED_SHARE = 1 / 32;
/** Where there is no job. The rest is for completion queues. */
const SPARE_SHARE = 15 / 16;
// What mlx5 takes, which is more than most.
const SEND_QUEUE_BYTES = 32 * 1024;
const COMPLETION_BYTES = 64;
const RECEIVE_REQUEST_BYTES = 32;

/** The buffers of one size. */
export interface BufferShape {
  readonly bytes: number;
  readonly receiveCount: number;
  readonly sendCount: number;
  /** How many shared receive buffers one peer may fill before it hears that they are free again. */
  readonly credits: number;
}

/** One port's registered buffers. */
export interface PoolShape {
  readonly maxSendSize: number;
  /** By Size. */
  readonly sizes: readonly BufferShape[];
  readonly poolBytes: number;
}

export interface Plan extends PoolShape {
  readonly pageBytes: number;
  /** What an adapter locks for each connection's queues. */
  readonly connectionBytes: number;
  /** What the limit leaves for connections and for the program's own memory. */
  readonly spareBytes: number;
  /** The most of that for the program's own memory. */
  readonly pinBytes: number;
  /** The most of it for windows, which must not cost any peer its rail. */
  readonly windowBytes: number;
}

/** What decides a plan, besides the settings. */
export interface Host {
  readonly lockLimit: number;
  readonly pageBytes: number;
  readonly peers: number;
}

export function roundUp(bytes: number, unit: number): number {
  return Math.ceil(bytes / unit) * unit;
}

/** What an adapter locks for a queue pair. */
export function queueBytes(depth: number, pageBytes: number): number {
  return roundUp(SEND_QUEUE_BYTES, pageBytes) + 2 * depth * COMPLETION_BYTES;
}

function connectionBytesOf(pageBytes: number): number {
  return DEPTHS.reduce((sum, depth) => sum + queueBytes(depth, pageBytes), 0);
}

/** The longest payload of a small buffer. */
export function smallPayloadOf(maxSendSize: number): number {
  return Math.min(maxSendSize >> 3, MOST_SMALL_PAYLOAD);
}

export function sharesReceives({ maxReceives }: PortState): boolean {
  return maxReceives >= FEWEST_RECEIVES;
}

/** By Size. */
export function creditsOf({ sizes }: PoolShape, state: PortState): number[] {
  return sizes.map(({ credits }, size) =>
    sharesReceives(state) ? credits : Math.min(credits, MOST_OWN_CREDITS[size]),
  );
}

function shapeOf(maxSendSize: number, largeCount: number, maxReceives: number): PoolShape {
  const perLarge = Math.min(Math.max(maxSendSize >> 12, 1), MOST_SMALL_PER_LARGE);
  const counts = [Math.min(perLarge * largeCount, maxReceives), largeCount];
  const sizes = [smallPayloadOf(maxSendSize), maxSendSize].map((payload, size) => ({
    // The `| 0` makes V8 keep it as an integer.
    bytes: roundUp(frameBytes(payload), CACHE_LINE_BYTES) | 0,
    receiveCount: counts[size],
    sendCount: Math.max(counts[size] >> 2, 2),
    credits: Math.min(counts[size] >> 2, MOST_CREDITS[size]),
  }));
  return poolOf(maxSendSize, sizes);
}

function poolOf(maxSendSize: number, sizes: readonly BufferShape[]): PoolShape {
  // One more small buffer is where inline frames are built.
  const poolBytes = sizes.reduce(
    (sum, size) => sum + size.bytes * (size.receiveCount + size.sendCount),
    sizes[0].bytes,
  );
  return { maxSendSize: maxSendSize | 0, sizes, poolBytes };
}

/** The locked-memory limit at which the pools take their share, which is half. */
export function limitFor(shape: PoolShape, portCount: number, pageBytes: number): number {
  return 2 * portCount * roundUp(shape.poolBytes, pageBytes);
}

export const SMALLEST_POOL = shapeOf(MIN_SEND_SIZE, FEWEST_RECEIVES, Infinity);

/** A port that is down may never come up, so the others give up no memory for it. */
export function countPools(ports: readonly PortState[]): number {
  return Math.max(ports.filter(({ active }) => active).length, 1);
}

function smallerThan({ maxSendSize, sizes }: PoolShape, maxReceives: number): PoolShape | undefined {
  const count = sizes[1].receiveCount;
  if (count <= FEW_RECEIVES && maxSendSize > MIN_SEND_SIZE)
    return shapeOf(Math.max(maxSendSize >> 1, MIN_SEND_SIZE), count, maxReceives);
  return count > FEWEST_RECEIVES
    ? shapeOf(maxSendSize, Math.max(count >> 1, FEWEST_RECEIVES), maxReceives)
    : undefined;
}

/** A pool with the queues that serve it, which adapters round up to a power of two, and the path test's page. */
function lockedFor({ poolBytes, sizes }: PoolShape, pageBytes: number): number {
  const receives = sizes[0].receiveCount + sizes[1].receiveCount;
  const queues = 2 * receives * (COMPLETION_BYTES + RECEIVE_REQUEST_BYTES);
  return roundUp(poolBytes, pageBytes) + roundUp(queues, pageBytes) + pageBytes;
}

/** The largest pools that the settings ask for and the limit allows, for the ports in use. Undefined if none fits. */
export function planMemory(
  settings: Settings,
  { lockLimit, pageBytes, peers }: Host,
  ports: readonly PortState[],
): Plan | undefined {
  const maxReceives = Math.min(...ports.filter(sharesReceives).map((port) => port.maxReceives));
  const pools = countPools(ports);
  const connectionBytes = connectionBytesOf(pageBytes);
  // Where not every peer's queues can fit, the job may yet talk to few.
  const forPeers = Math.min(pools * peers * connectionBytes, (lockLimit * 7) / 8);
  let shape = shapeOf(
    settings.verbsMaxSendSize,
    Math.min(settings.verbsReceiveBuffers, maxReceives),
    maxReceives,
  );
  const fits = (): boolean =>
    limitFor(shape, pools, pageBytes) <= lockLimit && shape.poolBytes <= MOST_POOL_BYTES;
  const spare = (): number => lockLimit - pools * lockedFor(shape, pageBytes);
  for (let smaller; (!fits() || spare() < forPeers) && (smaller = smallerThan(shape, maxReceives));)
    shape = smaller;
  if (!fits()) return undefined;
  // A connection may be wanted while transfers hold all that they can.
  const pinBytes = Math.max(
    Math.min(settings.verbsPinLimit, spare() - Math.min(peers + 1, 8) * connectionBytes),
    0,
  );
  return {
    ...shape,
    pageBytes,
    connectionBytes,
    spareBytes: spare(),
    pinBytes,
    windowBytes: spare() - forPeers,
  };
}

/** The same credits for one peer alone, whose receive buffers are its connection's and so not in the pool. */
function unshared({ maxSendSize, sizes }: PoolShape): PoolShape {
  const own = sizes.map((size) => ({ ...size, receiveCount: 0, sendCount: size.credits }));
  return poolOf(maxSendSize, own);
}

/** The queue pair and the completion queue that bind a domain's windows. */
export function binderBytesOf(pageBytes: number): number {
  return 2 * queueBytes(0, pageBytes);
}

/** The locked-memory limit from which a guarded domain fits, where there is no job. */
export function guardedLimitFor(pageBytes: number): number {
  const queues = connectionBytesOf(pageBytes) + binderBytesOf(pageBytes);
  return (2 * (queues + roundUp(SMALLEST_POOL.poolBytes, pageBytes) + pageBytes)) / SPARE_SHARE;
}

/** For a guarded domain, which shares no buffer. Its limits are the process's while that has no job. */
export function planGuarded(settings: Settings, { lockLimit, pageBytes }: Host): Plan {
  const fits = (shape: PoolShape): boolean =>
    shape.sizes.reduce((sum, { bytes, credits }) => sum + bytes * credits, unshared(shape).poolBytes) <=
    Math.min(lockLimit * GUARDED_SHARE, MOST_POOL_BYTES);
  let shape = shapeOf(settings.verbsMaxSendSize, settings.verbsReceiveBuffers, Infinity);
  for (let smaller; !fits(shape) && (smaller = smallerThan(shape, Infinity));) shape = smaller;
  const spareBytes = lockLimit * SPARE_SHARE;
  return {
    ...unshared(shape),
    pageBytes,
    connectionBytes: connectionBytesOf(pageBytes),
    spareBytes,
    pinBytes: Math.min(settings.verbsPinLimit, spareBytes / 2),
    windowBytes: spareBytes,
  };
}
