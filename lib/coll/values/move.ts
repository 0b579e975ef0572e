// The collectives that move values without combining them.
import { checkRank, show } from '../../comm/checks.js';
import { refuseArgument } from '../arguments.js';
import { agree } from '../butterfly.js';
import { ANY_COUNT, type Collective, NO_OP, NO_ROOT, NO_TERMS, type Rounds } from '../collective.js';
import { withEachPeer, withRoot } from '../direct.js';
import { agreeOnLongest } from '../sizes.js';
import {
  allgatherSlots,
  alltoallSlots,
  gatherSlots,
  type PartOf,
  scatterSlots,
  suitsSlots,
} from '../slots.js';
import { byteLengthOf, decode, decodeCopy, encodeWatched, type Encoded } from './codec.js';
import { fromMessage, toMessage } from '../../values/message.js';

export function open(collective: Collective, root?: number): void {
  if (root !== undefined) checkRank(collective.stack, root, collective.size, 'root');
  collective.open(root ?? NO_ROOT, NO_OP, NO_TERMS, ANY_COUNT);
}

/** The stack of an error may have another length in a replay, which must still choose the same algorithm. */
export function lengthsMayVary({ stack }: Collective): boolean {
  return stack.replayable;
}

function checkOneEach(collective: Collective, values: unknown): unknown[] {
  const { size } = collective;
  if (Array.isArray(values) && values.length === size) return Array.from(values);
  return refuseArgument(
    collective,
    `values must be an array with one for each of ${size} ranks, not ${show(values)}`,
  );
}

/**
 * Encodes this rank's values and agrees on the call. Gives a slot width if every rank's values are short,
 * and so have nothing but a head.
 */
function* prepare(
  collective: Collective,
  values: () => unknown[],
): Rounds<[encoded: Encoded[], width?: number]> {
  const encoded = collective.attempt(() => values().map((value) => encodeWatched(collective, value))) ?? [];
  if (lengthsMayVary(collective)) {
    yield* agree(collective);
    return [encoded];
  }
  const mine = encoded.reduce((longest, value) => Math.max(longest, byteLengthOf(value)), 0);
  const longest = yield* agreeOnLongest(collective, mine);
  return [encoded, suitsSlots(collective, longest) ? longest : undefined];
}

function decodeSlots<T>({ size }: Collective, slotOf: PartOf): T[] {
  return Array.from({ length: size }, (_, rank) => decode([slotOf(rank)]) as T);
}

function decodeClaimed<T>(collective: Collective, rank: number): T {
  collective.stopUnlessSound();
  return decode(fromMessage(collective.claimed(rank)!)) as T;
}

function decodeAll<T>(collective: Collective, own: Encoded): T[] {
  return Array.from({ length: collective.size }, (_, rank) =>
    rank === collective.rank ? (decodeCopy(own) as T) : decodeClaimed<T>(collective, rank),
  );
}

export function* gatherValue<T>(collective: Collective, value: T, root: number): Rounds<T[] | undefined> {
  open(collective, root);
  const atRoot = collective.rank === root;
  const [[own], width] = yield* prepare(collective, () => [value]);
  if (width !== undefined) {
    const slotOf = yield* gatherSlots(collective, own[0], root, width);
    return atRoot ? decodeSlots(collective, slotOf) : undefined;
  }
  const take = (peer: number): void => collective.recv(undefined, peer);
  yield* withRoot(collective, root, take, () => collective.send(toMessage(own), root));
  return atRoot ? decodeAll(collective, own) : undefined;
}

export function* scatterValue<T>(collective: Collective, values: T[] | undefined, root: number): Rounds<T> {
  open(collective, root);
  const atRoot = collective.rank === root;
  const [encoded, width] = yield* prepare(collective, () => (atRoot ? checkOneEach(collective, values) : []));
  if (width !== undefined) {
    return decode([yield* scatterSlots(collective, (rank) => encoded[rank][0], root, width)]) as T;
  }
  const give = (peer: number): void => collective.send(toMessage(encoded[peer]), peer);
  yield* withRoot(collective, root, give, () => collective.recv(undefined, root));
  return atRoot ? (decodeCopy(encoded[root]) as T) : decodeClaimed(collective, root);
}

export function* allgatherValue<T>(collective: Collective, value: T): Rounds<T[]> {
  open(collective);
  const [[own], width] = yield* prepare(collective, () => [value]);
  if (width !== undefined) return decodeSlots(collective, yield* allgatherSlots(collective, own[0], width));
  const ring = collective.group.byHost;
  const [next, previous] = [ring.at(ring.place + 1), ring.at(ring.place - 1)];
  const all = new Array<Encoded>(collective.size);
  let passing = own;
  for (let round = 1; round < collective.size; round++) {
    collective.send(toMessage(passing), next);
    collective.recv(undefined, previous);
    yield;
    passing = all[ring.at(ring.place - round)] = fromMessage(collective.claimed(previous) ?? []);
  }
  collective.stopUnlessSound();
  return Array.from(
    all,
    (encoded, rank) => (rank === collective.rank ? decodeCopy(own) : decode(encoded)) as T,
  );
}

export function* alltoallValue<T>(collective: Collective, values: T[]): Rounds<T[]> {
  const checked = checkOneEach(collective, values);
  open(collective);
  const [encoded, width] = yield* prepare(collective, () => checked);
  if (width !== undefined) {
    return decodeSlots(collective, yield* alltoallSlots(collective, (rank) => encoded[rank][0], width));
  }
  yield* withEachPeer(collective, (dest, source) => {
    collective.send(toMessage(encoded[dest]), dest);
    collective.recv(undefined, source);
  });
  return decodeAll(collective, encoded[collective.rank]);
}
