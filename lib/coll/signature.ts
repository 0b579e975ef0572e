// A collective's messages carry its signature: the call in the low bits, and a digest of its arguments above.

/** The calls that a rank may finish without hearing from every other. */
const ONE_WAY = [
  'bcast',
  'reduce',
  'scan',
  'exscan',
  'gather',
  'scatter',
  'exchangeHalo',
  'bcastValue',
  'gatherValue',
  'scatterValue',
  'reduceValue',
  'scanValue',
  'exscanValue',
] as const;

const NAMES = [
  ...ONE_WAY,
  'barrier',
  'allreduce',
  'allreduceLoc',
  'reduceScatter',
  'allgather',
  'alltoall',
  'dup',
  'split',
  'splitByHost',
  'cartesian',
  'subgrid',
  'allgatherValue',
  'alltoallValue',
  'exchangeValue',
  'allreduceValue',
  'a comparison of mismatched calls',
  'window',
  'fence',
  'free',
] as const;

export interface Call {
  readonly id: number;
  readonly name: string;
}

/** The signatures of buffers and values lie below this. */
const FIRST_ID = 2;
const CALL_BITS = 6;
export const CALL_IDS = 2 ** CALL_BITS;

export const CALLS = Object.fromEntries(
  NAMES.map((name, index) => [name, { id: FIRST_ID + index, name }]),
) as Readonly<Record<(typeof NAMES)[number], Call>>;

/** How a collective that began with an agreement is going. Unless it is sound, a rank sends this in place of its digest, with no data. */
export const enum Health {
  Sound,
  /** Every rank will learn of it before the next agreement ends. */
  Disputed,
  PeerLeft,
  Detached,
  Unreachable,
}
const FIRST_DIGEST = 5;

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
  return NAMES[(signature % CALL_IDS) - FIRST_ID];
}

export function isOneWay(signature: number): boolean {
  return (signature % CALL_IDS) - FIRST_ID < ONE_WAY.length;
}

/** A call's number on its communicator is the tag of its messages, and wraps. */
export const TAG_MASK = 0x3fffffff;

export function precedes(tag: number, other: number): boolean {
  return ((other - tag - 1) & TAG_MASK) < TAG_MASK / 2;
}
