// What the calls that move one part for each rank have in common, for arrays and values alike.
import { NO_DATA } from '../../data/convertor.js';
import { type Parts, directExchange, listOf } from '../algorithms/direct.js';
import { type Hop, hopsAround, hopsDown, hopsUp } from '../algorithms/hops.js';
import { deliver, forward, itemsOf } from '../forwarding.js';
import type { Group } from '../group.js';
import { NO_ROOT, type Plan } from '../plan.js';
import type { Procedure, Runner } from '../runner.js';
import { RADIX } from '../topology.js';

export interface Traffic {
  readonly outgoing: Parts;
  readonly incoming: Parts;
  /** How many the call fills in. */
  readonly slots?: number;
  /** Whether the parts are values, which take no board. */
  readonly open: boolean;
  readonly way: 'up' | 'down' | 'around';
  readonly root?: number;
}

function hopsOf(group: Group, { way, root = NO_ROOT }: Traffic): Hop[] {
  if (way === 'around') return hopsAround(group);
  const route = group.byHost.routeTo(root);
  return way === 'up' ? hopsUp(route, group.rank) : hopsDown(group.byHost, route, group.rank);
}

/** The choice cannot depend on the lengths, since no rank knows them all. */
export function planTraffic(plan: Plan, group: Group, traffic: Traffic): Plan {
  const { outgoing, incoming, slots, open } = traffic;
  plan.fallible = !open;
  plan.recipe = { slots, record: (out) => directExchange(out, group, outgoing, incoming) };
  if (group.size <= RADIX) return plan;
  const [sends, receives] = [listOf(outgoing, group.size), listOf(incoming, group.size)];
  const hops = hopsOf(group, traffic);
  plan.script = function* (runner: Runner): Procedure {
    const { slots } = runner;
    if (group.onBoard && !open) return yield runner.load(group.scheduleOf(plan), slots, undefined);
    while (slots.length < (traffic.slots ?? 0)) slots.push(NO_DATA);
    const items = itemsOf(group, slots, sends);
    const arrived = yield* forward(runner, group, `${traffic.way} ${traffic.root}`, hops, [...items]);
    yield* deliver(runner, group, slots, items, arrived, sends, receives);
  };
  return plan;
}
