// Kinds of simulated rail. Their thresholds are small, so that a few kilobytes cross all of them.
import { MIN_SEND_SIZE } from '../../dist/btl/btl.js';

const plain = {
  // The rail's record.
  eagerLimit: 256,
  maxSendSize: MIN_SEND_SIZE,
  rdmaOffset: 0,
  rdmaAlignment: 1,
  minRdmaSize: 1024,
  maxRdmaSize: 16384,
  latencyUs: 1,
  bandwidthMBps: 10_000,
  exclusivity: 0,
  put: false,
  get: false,
  cpuCopies: false,
  needsAck: false,
  needsChecksum: false,

  /** Frames go through the real ring. */
  ring: false,
  /** Payloads are read straight to where they belong. */
  places: false,
  /** Bytes that may be in flight or unread, one way. A ring holds at least four frames of the max send size. */
  queueBytes: 32768,
  /** Past `queueBytes`, one more frame is accepted, and leaves only while the sender runs. */
  backlog: false,
  /** With 0, the rail is connected from the start. Otherwise the peer must also answer. */
  connectMs: 0,
  /** Reaches only ranks on the same host. */
  local: false,
  /** Whether its adapter has atomics, and the longest part of a window that it registers. */
  atomics: false,
  lockLimit: Infinity,
  /** The chance that `expose`, `put` or `get` declines. A tenth as many of a window's requests go astray. */
  refusal: 0,
  /** The chance that a whole put slips in just after `untouched` has said yes. */
  slippage: 0,
  /** Set these to make the rail slower than its record claims. */
  actualLatencyUs: undefined,
  actualBandwidthMBps: undefined,
};
const network = { ...plain, needsAck: true, needsChecksum: true };
const memory = { ...plain, ring: true, put: true, get: true, cpuCopies: true };

export const selfRail = (changes) => ({
  ...memory,
  ...{ btl: 'self', device: 'self', latencyUs: 0, exclusivity: 100 },
  ...changes,
});

export const smRail = (changes) => ({
  ...memory,
  ...{ btl: 'sm', device: 'memory', latencyUs: 0.2, exclusivity: 50, connectMs: 0.1, local: true },
  ...changes,
});

export const tcpRail = (changes) => ({
  ...network,
  ...{ btl: 'tcp', device: 'eth0', eagerLimit: 1024, latencyUs: 30, bandwidthMBps: 1000, exclusivity: 10 },
  ...{ queueBytes: 65536, backlog: true, places: true, connectMs: 0.3 },
  ...changes,
});

export const verbsRail = (changes) => ({
  ...network,
  ...{ btl: 'verbs', device: 'hca0', eagerLimit: 512, latencyUs: 2, exclusivity: 30, connectMs: 1 },
  ...{ put: true, get: true, rdmaOffset: 512, rdmaAlignment: 64, oneSided: true, atomics: true },
  ...changes,
});

/** Every frame takes exactly 1 ms, so the time that a short exchange takes is its number of rounds. */
export const unitRail = (changes) => ({
  ...plain,
  ...{ btl: 'unit', device: 'unit', eagerLimit: 65536, maxSendSize: 65536, queueBytes: Infinity },
  ...{ latencyUs: 1000, actualBandwidthMBps: Infinity },
  ...changes,
});
