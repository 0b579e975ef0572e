import type { BtlRecord } from '../../../btl/btl.js';
import type { How, Pair } from './pair.js';

const VFRAG_FRAGMENTS = 64;

/** The sizes that matter to a transport. */
export interface Scale {
  /** The machine is slow, so cases do less. */
  readonly small: boolean;
  /** Either side of each threshold. */
  readonly sizes: readonly number[];
  readonly eager: number;
  /** Several fragments, or RDMA. A whole number of every element type. */
  readonly long: number;
  formsFor(size: number): How[];
}

/** By name. Each throws if it fails. */
export type Cases = Record<string, (pair: Pair, scale: Scale) => Promise<void>>;

export function scaleFor(pair: Pair, records: readonly BtlRecord[], small: boolean): Scale {
  const largest = (small ? 5 : 40) * 2 ** 20;
  const thresholds = records.flatMap((record) => {
    const { eagerLimit, maxSendSize, rdmaOffset, rdmaAlignment, minRdmaSize, maxRdmaSize } = record;
    const rdma = [
      rdmaOffset,
      rdmaAlignment,
      minRdmaSize,
      rdmaOffset + minRdmaSize,
      maxRdmaSize,
      rdmaOffset + maxRdmaSize,
    ];
    return [
      1,
      eagerLimit,
      maxSendSize,
      VFRAG_FRAGMENTS * maxSendSize,
      ...(record.put || record.get ? rdma : []),
    ];
  });
  const around = thresholds.flatMap((size) => [size - 1, size, size + 1]);
  const [{ eagerLimit, maxSendSize, rdmaOffset, minRdmaSize, put, get }] = records;
  const longest = Math.max(2 * maxSendSize, put || get ? rdmaOffset + minRdmaSize : 0);
  return {
    small,
    sizes: [...new Set(around)].filter((size) => size >= 0 && size <= largest).sort((a, b) => a - b),
    eager: eagerLimit,
    long: 8 * Math.ceil(Math.min(longest, largest / 8) / 8) + 1000,
    formsFor: (size) => pair.someForms(size > 2 ** 20 ? (small ? 1 : 2) : small ? 2 : 10),
  };
}
