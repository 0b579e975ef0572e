// How much memory each port locks, and the record that follows from it.
import type { Settings } from '../../lib/settings/table.js';
import { type BtlRecord, MIN_SEND_SIZE } from '../btl.js';
import { frameBytes } from './frames.js';
import type { PortState } from './native.js';

export const PAGE_BYTES = 4096;
const CACHE_LINE_BYTES = 64;
const MOST_CREDITS = 32;
const FEWEST_RECEIVES = 4;
/** Below this many buffers, shorter ones serve better than fewer. */
const FEW_RECEIVES = 16;
const MOST_POOL_BYTES = 2 ** 30;

/** One port's registered buffers. */
export interface PoolShape {
  readonly maxSendSize: number;
  readonly bufferBytes: number;
  readonly receiveCount: number;
  readonly sendCount: number;
  /** How many receive buffers one peer may fill before it hears that they are free again. */
  readonly credits: number;
  readonly poolBytes: number;
}

export interface Plan extends PoolShape {
  /** The budget for registering the program's own memory. */
  readonly pinBytes: number;
}

function shapeOf(maxSendSize: number, receiveCount: number): PoolShape {
  const bufferBytes = Math.ceil(frameBytes(maxSendSize) / CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
  const sendCount = Math.max(receiveCount >> 2, 2);
  const poolBytes = Math.ceil(((receiveCount + sendCount) * bufferBytes) / PAGE_BYTES) * PAGE_BYTES;
  const credits = Math.min(receiveCount >> 2, MOST_CREDITS);
  // The `| 0` makes V8 keep these as integers.
  return {
    maxSendSize: maxSendSize | 0,
    bufferBytes: bufferBytes | 0,
    receiveCount,
    sendCount,
    credits,
    poolBytes,
  };
}

/** The locked-memory limit at which the pools take their share, which is half. */
export function limitFor(shape: PoolShape, portCount: number): number {
  return 2 * portCount * shape.poolBytes;
}

export const SMALLEST_POOL = shapeOf(MIN_SEND_SIZE, FEWEST_RECEIVES);

/** A port that is down may never come up, so the others give up no memory for it. */
export function countPools(ports: readonly PortState[]): number {
  return Math.max(ports.filter(({ active }) => active).length, 1);
}

/** The largest pools that the settings ask for and the limit allows. Undefined if none fits. */
export function planMemory(
  settings: Settings,
  lockLimit: number,
  ports: readonly PortState[],
): Plan | undefined {
  const receiveCount = Math.min(settings.verbsReceiveBuffers, ...ports.map((port) => port.maxReceives));
  const pools = countPools(ports);
  let shape = shapeOf(settings.verbsMaxSendSize, receiveCount);
  while (limitFor(shape, pools) > lockLimit || shape.poolBytes > MOST_POOL_BYTES) {
    const { maxSendSize, receiveCount } = shape;
    if (receiveCount <= FEW_RECEIVES && maxSendSize > MIN_SEND_SIZE) {
      shape = shapeOf(Math.max(maxSendSize >> 1, MIN_SEND_SIZE), receiveCount);
    } else if (receiveCount > FEWEST_RECEIVES) {
      shape = shapeOf(maxSendSize, Math.max(receiveCount >> 1, FEWEST_RECEIVES));
    } else {
      return undefined;
    }
  }
  // An eighth is left for the adapter's own queues.
  const spare = (lockLimit * 7) / 8 - pools * shape.poolBytes;
  return { ...shape, pinBytes: Math.min(settings.verbsPinLimit, spare) };
}

const LANES: Record<number, number> = { 1: 1, 2: 4, 4: 8, 8: 12, 16: 2 };
/** Each lane's data rate, from SDR to NDR. */
const LANE_GBITS: Record<number, number> = { 1: 2, 2: 4, 4: 8, 8: 10, 16: 13.64, 32: 25, 64: 50, 128: 100 };

export function recordOf(settings: Settings, plan: Plan, state: PortState, maxSendSize: number): BtlRecord {
  const { verbsRdmaAlignment: alignment } = settings;
  // Several chunks are in flight at once, and each may need a registration of its own.
  const longest = Math.min(settings.verbsMaxRdmaSize, state.maxMessage, plan.pinBytes / 4);
  const maxRdmaSize = Math.floor(longest / alignment) * alignment;
  const minRdmaSize = Math.min(settings.verbsMinRdmaSize, settings.verbsMaxRdmaSize);
  const rdma = maxRdmaSize >= minRdmaSize;
  return {
    eagerLimit: Math.min(settings.verbsEagerLimit, maxSendSize),
    maxSendSize,
    rdmaOffset: settings.verbsRdmaOffset,
    rdmaAlignment: alignment,
    minRdmaSize,
    maxRdmaSize: Math.max(maxRdmaSize, minRdmaSize),
    latencyUs: 2,
    bandwidthMBps: Math.round((LANES[state.width] ?? 1) * (LANE_GBITS[state.speed] ?? 100) * 125),
    exclusivity: 1024,
    put: rdma,
    get: rdma,
    cpuCopies: false,
    needsAck: true,
    needsChecksum: true,
  };
}
