import type { Settings } from '../../lib/settings/table.js';
import type { BtlRecord } from '../btl.js';
import type { PortState } from './native.js';
import type { Plan } from './plan.js';

const LANES: Record<number, number> = { 1: 1, 2: 4, 4: 8, 8: 12, 16: 2 };
/** Each lane's data rate, from SDR to XDR. */
const LANE_GBITS: Record<number, number> = {
  1: 2,
  2: 4,
  4: 8,
  8: 10,
  16: 13.64,
  32: 25,
  64: 50,
  128: 100,
  256: 200,
};
const TRIES = 7;
const ACK_UNIT_MS = 4.096e-3;

export function bandwidthOf({ width, speed }: PortState): number {
  return Math.round((LANES[width] ?? 1) * (LANE_GBITS[speed] ?? 200) * 125);
}

/** What a rail's two ends settle between them. */
export interface Terms {
  readonly maxSendSize: number;
  readonly checksum: boolean;
  /** 0 for the rails that are used first. */
  readonly tier: number;
}

export function recordOf(
  settings: Settings,
  plan: Plan,
  state: PortState,
  { maxSendSize, checksum, tier }: Terms,
): BtlRecord {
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
    bandwidthMBps: bandwidthOf(state),
    exclusivity: 1024 - tier,
    put: rdma,
    get: rdma,
    cpuCopies: false,
    needsAck: true,
    needsChecksum: checksum,
    // The specification lets each try last up to four times its timeout.
    retryMs: Math.ceil(4 * TRIES * ACK_UNIT_MS * 2 ** settings.verbsAckTimeout),
    dormant: tier > 0,
    oneSided: true,
  };
}
