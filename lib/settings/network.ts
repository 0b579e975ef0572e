import { isIP } from 'node:net';
import { bytes, list, onOrOff, seconds } from './setting.js';

const LARGEST_FRAGMENT = 2 ** 22;

/** Each entry is a name, or an address with an optional prefix length. */
function interfaces(text: string): string[] {
  const entries = list(text);
  for (const entry of entries) {
    if (!/\/|^\d+\.[\d.]+$/.test(entry) || isIP(entry) !== 0) continue;
    const [, address = '', prefix] = /^([^/]+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(address) === 0 || Number(prefix) > (isIP(address) === 4 ? 32 : 128)) {
      throw new Error(`"${entry}" is not a network such as 10.1.0.0/16 or fd00::/64`);
    }
  }
  return entries;
}

function portRange(text: string): { low: number; high: number } {
  const match = /^(\d+)(?:\s*[-:]\s*(\d+))?$/.exec(text);
  const [low, high] = [Number(match?.[1]), Number(match?.[2] ?? match?.[1])];
  if (low >= 1 && low <= high && high <= 65535) return { low, high };
  throw new Error('expected ports from 1 to 65535, the lower first, such as 50000-50100');
}

export const networkSettings = {
  iface: {
    argument: 'LIST',
    help: 'interfaces, RDMA devices or CIDRs that may carry data between hosts; unset means all',
    parse: interfaces,
  },
  portRange: {
    argument: 'LO-HI',
    help: 'TCP ports to listen on, one for each rank of a host; unset means any',
    parse: portRange,
  },
  singleHost: {
    help: 'listen on loopback alone; hawser run sets it for a job on one host',
    parse: onOrOff,
  },
  joinTimeout: {
    argument: 'SECONDS',
    help: 'how long a rank of a job with no launcher waits for the others to start',
    default: '300',
    parse: seconds,
  },
  tcpEagerLimit: {
    argument: 'BYTES',
    help: 'longest message that tcp sends without waiting for its receive',
    default: '512K',
    parse: bytes(0, LARGEST_FRAGMENT),
  },
  tcpMaxSendSize: {
    argument: 'BYTES',
    help: 'longest fragment on tcp',
    default: '512K',
    parse: bytes(2048, LARGEST_FRAGMENT),
  },
};
