// Agreeing on the members and the context of a new communicator. It takes the context that its first rank reserved.
import { show } from '../comm/checks.js';
import { refuseArgument } from './arguments.js';
import { butterflyAllgather, butterflyBcast } from './butterfly.js';
import {
  ANY_COUNT,
  type Collective,
  NO_OP,
  NO_ROOT,
  NO_TERMS,
  type Rounds,
  type Terms,
} from './collective.js';

export interface Membership {
  readonly context: number;
  /** In the world, or undefined if they are the world's, in order. */
  readonly ranks: readonly number[] | undefined;
  readonly label: string;
}

function open(collective: Collective, terms: Terms): number {
  const context = collective.group.family.reserveContext();
  collective.open(NO_ROOT, NO_OP, terms, ANY_COUNT);
  return context;
}

/** Such as "split 4 (color 1) of world". The number tells apart communicators made the same way. */
function labelOf({ name, group }: Collective, context: number, detail: string): string {
  return `${name} ${context / 2}${detail} of ${group.label.split(' of ', 1)[0]}`;
}

export function* duplicate(collective: Collective, terms: Terms = NO_TERMS): Rounds<Membership> {
  const offer = Int32Array.of(open(collective, terms));
  yield* butterflyBcast(collective, offer, 0);
  const context = offer[0];
  return { context, ranks: collective.group.owner.ranks, label: labelOf(collective, context, '') };
}

const FIELDS = 3;

export function* splitBy(
  collective: Collective,
  color: number | undefined,
  key: number,
  terms: Terms = NO_TERMS,
): Rounds<Membership | undefined> {
  if (color !== undefined && !Number.isSafeInteger(color)) {
    refuseArgument(collective, `color must be an integer or undefined, not ${show(color)}`);
  }
  if (typeof key !== 'number' || Number.isNaN(key))
    refuseArgument(collective, `key must be a number, not ${show(key)}`);
  const { byHost, owner } = collective.group;
  const table = new Float64Array(collective.size * FIELDS);
  table.set([color ?? NaN, key, open(collective, terms)], byHost.place * FIELDS);
  yield* butterflyAllgather(collective, table, (place) => place * FIELDS);
  if (color === undefined) return undefined;

  const members = byHost.line
    .map((rank, place) => ({
      rank,
      color: table[place * FIELDS],
      key: table[place * FIELDS + 1],
      context: table[place * FIELDS + 2],
    }))
    .filter((member) => member.color === color)
    .sort((a, b) => a.key - b.key || a.rank - b.rank);
  const context = members[0].context | 0;
  const ranks = members.map(({ rank }) => owner.worldRank(rank));
  return { context, ranks, label: labelOf(collective, context, ` (color ${color})`) };
}
