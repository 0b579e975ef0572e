import type { Settings } from '../../lib/settings/table.js';
import type { BtlRecord } from '../btl.js';
import { linkSpeed } from '../net/interfaces.js';

export const LOOPBACK = 'lo';
const LOOPBACK_MBITS = 40_000;
const UNKNOWN_MBITS = 1000;

/** Latency and bandwidth are estimates, which only rank one rail against another. */
export function tcpRecord(settings: Settings, device: string, direct: boolean): BtlRecord {
  const mbits = device === LOOPBACK ? LOOPBACK_MBITS : (linkSpeed(device) ?? UNKNOWN_MBITS);
  return {
    eagerLimit: Math.min(settings.tcpEagerLimit, settings.tcpMaxSendSize),
    maxSendSize: settings.tcpMaxSendSize,
    rdmaOffset: 0,
    rdmaAlignment: 1,
    minRdmaSize: 0,
    maxRdmaSize: 0,
    latencyUs: (direct ? 5 : 50) + Math.round(40_000 / mbits),
    bandwidthMBps: mbits / 8,
    exclusivity: 100,
    put: false,
    get: false,
    cpuCopies: false,
    needsAck: true,
    needsChecksum: true,
  };
}
