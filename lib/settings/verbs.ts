import { bytes, integer, onOrOff, powerOfTwo } from './setting.js';

/** Its top bit says whether a port is a full member, and is no part of the partition's name. */
function partitionKey(text: string): number {
  const key = /^(0x[\da-f]+|\d+)$/i.test(text) ? Number(text) : 0;
  if (key <= 0xffff && (key & 0x7fff) !== 0) return key & 0x7fff;
  throw new Error('expected a partition key from 0x0001 to 0xffff, such as 0x8001');
}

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
    help: 'large receive buffers that all peers share on each port, beside up to 16 times as many small ones; a low locked-memory limit lowers it',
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
    default: '1G',
    parse: bytes(0, 2 ** 40),
  },
  verbsChecksum: {
    argument: '1|0',
    help: "whether verbs' traffic carries Hawser's CRC; 0, on both ranks, trusts the adapter's",
    default: '1',
    parse: onOrOff,
  },
  verbsAckTimeout: {
    argument: 'EXPONENT',
    help: 'an adapter tries a request 7 times, 4.096 µs times 2 to this power apart',
    default: '18',
    parse: integer(1, 31),
  },
  verbsPkey: {
    argument: 'KEY',
    help: 'InfiniBand partition to use; unset means the first in which both ports can talk, as full members if possible',
    parse: partitionKey,
  },
  verbsServiceLevel: {
    argument: 'LEVEL',
    help: "InfiniBand service level, or RoCE's VLAN priority",
    default: '0',
    parse: integer(0, 15),
  },
  verbsTrafficClass: {
    argument: 'CLASS',
    help: "traffic class, which is 4 times the DSCP plus the ECN bits; unset means the port's own in sysfs, or 0",
    parse: integer(0, 255),
  },
};
