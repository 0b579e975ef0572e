import { bytes, integer, powerOfTwo } from './setting.js';

export const verbsSettings = {
  verbsEagerLimit: {
    argument: 'BYTES',
    help: 'longest message that verbs sends without waiting for its receive',
    default: '12K',
    parse: bytes(0, 2 ** 22),
  },
  verbsMaxSendSize: {
    argument: 'BYTES',
    help: 'longest fragment in a registered buffer; a low locked-memory limit lowers it',
    default: '64K',
    parse: bytes(2048, 2 ** 22),
  },
  verbsReceiveBuffers: {
    argument: 'COUNT',
    help: 'receive buffers that all peers share on each port; a low locked-memory limit lowers it',
    default: '128',
    parse: integer(4, 2 ** 14),
  },
  verbsRdmaOffset: {
    argument: 'BYTES',
    help: 'bytes of a long message that go as fragments before RDMA takes over',
    default: '0',
    parse: bytes(0, 2 ** 30),
  },
  verbsRdmaAlignment: {
    argument: 'BYTES',
    help: 'power of two to which each RDMA transfer is aligned',
    default: '1',
    parse: powerOfTwo(1, 2 ** 20),
  },
  verbsMinRdmaSize: {
    argument: 'BYTES',
    help: 'fewest bytes worth an RDMA transfer',
    default: '64K',
    parse: bytes(1, 2 ** 30),
  },
  verbsMaxRdmaSize: {
    argument: 'BYTES',
    help: 'longest RDMA transfer; a longer message takes several',
    default: '1M',
    parse: bytes(1024, 2 ** 30),
  },
  verbsPinLimit: {
    argument: 'BYTES',
    help: "most of a rank's own memory that stays registered for RDMA; 0 sends everything as fragments",
    default: '256M',
    parse: bytes(0, 2 ** 40),
  },
};
