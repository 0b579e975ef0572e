import type { Settings } from '../../lib/settings/table.js';
import type { BtlRecord } from '../btl.js';
import type { RingShape } from '../memory/ring.js';

export function recordOf(settings: Settings): BtlRecord {
  return {
    eagerLimit: Math.min(settings.smEagerLimit, settings.smMaxSendSize),
    maxSendSize: settings.smMaxSendSize,
    rdmaOffset: settings.smRdmaOffset,
    rdmaAlignment: settings.smRdmaAlignment,
    minRdmaSize: settings.smMinRdmaSize,
    // A copy holds up the event loop, and this much takes a few milliseconds.
    maxRdmaSize: 2 ** 25,
    latencyUs: 0.1,
    bandwidthMBps: 15_000,
    exclusivity: 65_535,
    put: settings.smSingleCopy,
    get: settings.smSingleCopy,
    cpuCopies: true,
    needsAck: false,
    needsChecksum: false,
  };
}

export function shapeOf({ smRingSize, smMaxSendSize }: Settings): RingShape {
  // The `| 0` makes V8 keep it as an integer.
  const ringBytes = Math.max(smRingSize, 2 ** Math.ceil(Math.log2(4 * smMaxSendSize))) | 0;
  return { ringBytes, maxPayload: smMaxSendSize | 0 };
}
