// A collective's messages carry its signature: the call in the low bits, and a digest of its arguments above.

const NAMES = [
  'barrier',
  'bcast',
  'reduce',
  'allreduce',
  'allreduceLoc',
  'reduceScatter',
  'scan',
  'exscan',
  'gather',
  'scatter',
  'allgather',
  'alltoall',
  'dup',
  'split',
  'splitByHost',
  'cartesian',
  'subgrid',
  'bcastValue',
  'gatherValue',
  'scatterValue',
  'allgatherValue',
  'alltoallValue',
  'reduceValue',
  'allreduceValue',
  'scanValue',
  'exscanValue',
  'a comparison of mismatched calls',
] as const;

export interface Call {
  readonly id: number;
  readonly name: string;
  readonly takesArrays: boolean;
}

/** The signatures of buffers and values lie below this. */
const FIRST_ID = 2;
const CALL_BITS = 5;
const CALL_MASK = 2 ** CALL_BITS - 1;

export const CALLS = Object.fromEntries(
  NAMES.map((name, index) => [
    name,
    { id: FIRST_ID + index, name, takesArrays: index < NAMES.indexOf('dup') },
  ]),
) as Readonly<Record<(typeof NAMES)[number], Call>>;

/** How a collective is going. Unless it is sound, a rank sends this in place of its digest, with no data. */
export const enum Health {
  Sound,
  /** Every rank will learn of it before the agreement ends. */
  Disputed,
  PeerLeft,
  Broken,
}
const FIRST_DIGEST = 4;

export function signatureOf(call: Call, digest: number): number {
  return (Math.max(digest >>> (CALL_BITS + 1), FIRST_DIGEST) << CALL_BITS) | call.id;
}

export function alarmOf(call: Call, health: Health): number {
  return (health << CALL_BITS) | call.id;
}

/** What a signature other than this rank's own says of the collective. */
export function healthOf(foreignSignature: number): Health {
  const digest = foreignSignature >>> CALL_BITS;
  return digest < FIRST_DIGEST ? digest : Health.Disputed;
}

/** The collective that a message belongs to, such as `allreduce`. */
export function collectiveName(signature: number): string | undefined {
  return NAMES[(signature & CALL_MASK) - FIRST_ID];
}
