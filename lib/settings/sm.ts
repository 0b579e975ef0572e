import { bytes, onOrOff, powerOfTwo } from './setting.js';

export const smSettings = {
  smEagerLimit: {
    argument: 'BYTES',
    help: 'longest message that shared memory sends without waiting for its receive',
    default: '64K',
    parse: bytes(0, 2 ** 20),
  },
  smMaxSendSize: {
    argument: 'BYTES',
    help: 'longest fragment in a shared-memory ring',
    default: '64K',
    parse: bytes(2048, 2 ** 20),
  },
  smRingSize: {
    argument: 'BYTES',
    help: 'size of the ring to each peer on this host; a power of two, raised to hold four fragments',
    default: '256K',
    parse: powerOfTwo(2 ** 13, 2 ** 26),
  },
  smSingleCopy: {
    argument: '0|1',
    help: 'copy long messages straight between processes, where the system allows',
    default: '1',
    parse: onOrOff,
  },
  smMinRdmaSize: {
    argument: 'BYTES',
    help: 'fewest bytes worth a copy straight between processes',
    default: '32K',
    parse: bytes(1, 2 ** 24),
  },
  smRdmaOffset: {
    argument: 'BYTES',
    help: 'bytes of a long message that go through the ring before the single copy takes over',
    default: '0',
    parse: bytes(0, 2 ** 30),
  },
  smRdmaAlignment: {
    argument: 'BYTES',
    help: 'power of two to which each single copy is aligned',
    default: '1',
    parse: powerOfTwo(1, 2 ** 20),
  },
};
