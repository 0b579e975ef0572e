// The two forms of a call.
import { atCall } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { type Pending, pendingOf, refused } from '../comm/pending.js';
import type { Collective } from './collective.js';
import type { Group } from './group.js';
import { StagedSlots } from './staged-slots.js';

/** Checks a call's arguments. If it throws, the call has had no effect. */
export type Preparation<A, B, C, D, T> = (group: Group, a: A, b: B, c: C, d: D) => Collective<T>;

export function block<T, A, B, C, D>(
  group: Group,
  name: string,
  options: NoOptions | undefined,
  prepare: Preparation<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): T {
  checkCall(group, name, options);
  const collective = prepare(group, a as A, b as B, c as C, d as D);
  collective.blocking = true;
  group.submit(collective);
  group.stack.sites?.note(collective, group.context + 1);
  if (collective.done) group.stack.engine.started();
  else group.stack.engine.block(collective);
  try {
    return collective.outcome();
  } catch (thrown) {
    throw atCall(thrown);
  }
}

export function promise<T, A, B, C, D>(
  group: Group,
  name: string,
  options: NoOptions | undefined,
  prepare: Preparation<A, B, C, D, T>,
  a?: A,
  b?: B,
  c?: C,
  d?: D,
): Pending<T> {
  let collective;
  try {
    checkCall(group, name, options);
    collective = prepare(group, a as A, b as B, c as C, d as D);
    const { slots } = collective;
    for (let slot = 0; slot < slots.length; slot++)
      if (slots[slot].resizable) collective.staged = new StagedSlots(slots);
  } catch (error) {
    return refused(group.stack, error);
  }
  group.submit(collective);
  group.stack.sites?.note(collective, group.context + 1);
  return pendingOf(group.stack, collective, outcomeOf<T>);
}

function checkCall({ owner }: Group, name: string, options: NoOptions | undefined): void {
  if (options !== undefined) checkNoOptions(name, options);
  owner.checkUsable();
}

function outcomeOf<T>(collective: Collective<T>): T {
  return collective.outcome();
}
