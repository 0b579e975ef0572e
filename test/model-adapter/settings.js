// What can be set on a port, and the sets of values that have names. test/support/model-adapter.js explains each.
const KIB = 1024;

/** The library's settings, under the same names. */
export const DEFAULTS = {
  up: true,
  mtu: 4096,
  width: 2,
  speed: 64,
  grhRequired: false,
  vendor: 0,
  trafficClass: -1,
  serviceLevel: -1,
  largestPacket: 0,
  resizeCq: true,
  srq: true,
  atomicOps: true,
  windows: true,
  windowsFlag: true,
  emptyMessages: true,
  lateFlushMs: 0,
  reuseKeys: false,
  holdWrites: 0,
  maxInline: 512,
  maxReads: 16,
  maxCqe: 4194303,
  maxQueueDepth: 32768,
  maxMessage: 2 ** 30,
  lockLimit: 0,
  pageBytes: 4 * KIB,
  sendQueueBytes: 0,
  cqBytes: 0,
  srqBytes: 0,
  timeoutDivisor: 1,
  registrationNs: 0,
  registrationPsPerByte: 0,
  latencyNs: 0,
  wireGbits: 0,
};

/** Each is a port's options, or a function from the place of its host to them. */
export const QUIRKS = {
  limitedPkey: (host) => ({ pkeys: [0x7fff, ...Array(host % 14).fill(0), 0x8012] }),
  trafficClass: { link: 'roce', trafficClass: 106 },
  serviceLevel: { serviceLevel: 3 },
  separateFabrics: (host, port) => ({ fabric: `fabric${port}` }),
  noResizeCq: { resizeCq: false },
  lateFlush: { lateFlushMs: 100 },
  reusedKeys: { reuseKeys: true },
  noSrq: { srq: false },
  noAtomics: { atomicOps: false },
  falseWindows: { windows: false },
  noWindows: { windows: false, windowsFlag: false },
  noEmptyMessages: { emptyMessages: false },
  smallSwitch: { largestPacket: 1024 },
  lockedQueues: { sendQueueBytes: 32 * KIB, cqBytes: 32 * KIB, srqBytes: 32 * KIB },
  largePages: { pageBytes: 64 * KIB },
};

const MLX5 = { prefix: 'mlx5_', vendor: 0x02c9, maxInline: 828 };
const MLX5_QUIRKS = ['lateFlush', 'reusedKeys', 'lockedQueues'];

export const PROFILES = {
  plain: [],
  'mlx5-ib': [MLX5, ...MLX5_QUIRKS, 'limitedPkey'],
  'mlx5-roce': [MLX5, ...MLX5_QUIRKS, 'trafficClass'],
  bnxt_re: [
    { prefix: 'bnxt_re', vendor: 0x14e4, link: 'roce', maxInline: 96 },
    ...['noResizeCq', 'falseWindows', 'noEmptyMessages', 'lockedQueues'],
  ],
  irdma: [
    { prefix: 'irdma', vendor: 0x8086, link: 'roce', maxInline: 101, speed: 32 },
    'noSrq',
    'lockedQueues',
  ],
};

export const COSTS = { registrationNs: 16_000, registrationPsPerByte: 60, latencyNs: 1000, wireGbits: 200 };
