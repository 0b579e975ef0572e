// Agreeing on whether to stop.
import type { Stack } from '../../comm/stack.js';
import { type Convertor, convertorOf, NO_DATA } from '../../data/convertor.js';
import { Collective } from '../collective.js';
import { FLOAT64 } from '../element.js';
import type { Group } from '../group.js';
import { namedReduction } from '../ops/reduction.js';
import { NO_ROOT, Plan } from '../plan.js';
import { sliceOf, Slot } from '../schedule.js';
import { type Call, CALLS } from '../signature.js';
import { Form, recordReduction } from './reduce.js';

/** A rank's own part in the decision. */
export interface StopVoter {
  /** Whether this rank has been asked to stop. */
  vote(): boolean;
  /** The program is being told to stop. */
  carried(): void;
}

const CALL: Call = { ...CALLS.allreduceValue, name: 'stopRequested' };
const voters: WeakMap<Stack, StopVoter> = new WeakMap();
/** Making one takes longer than the call. */
let spareBallot: Ballot | undefined;

/** A vote, which is reduced in place. */
class Ballot {
  readonly number: Float64Array = new Float64Array(1);
  readonly data: Convertor = convertorOf(this.number);
}

/** A rank with none, as in the simulator, never votes to stop. */
export function setStopVoter(stack: Stack, voter: StopVoter): void {
  voters.set(stack, voter);
}

export function stopRequested(group: Group): Collective<boolean> {
  const plan = group.plans.find(CALL, CALL.name, 0, 0, '', NO_ROOT, undefined) ?? planVote(group);
  const voter = voters.get(group.stack);
  const ballot = spareBallot ?? new Ballot();
  spareBallot = undefined;
  ballot.number[0] = voter?.vote() ? 1 : 0;
  const collective = new Collective<boolean>(group, plan, [ballot.data, NO_DATA, NO_DATA], plan.reduction);
  collective.read = count.bind(undefined, ballot, voter);
  return collective;
}

function planVote(group: Group): Plan {
  const plan = new Plan(CALL, {});
  const data = sliceOf(Slot.Data, FLOAT64.bytes);
  const reducing = { data, into: data, elementBytes: FLOAT64.bytes, commutes: true };
  plan.reduction = namedReduction({ name: CALL.name, stack: group.stack }, FLOAT64, 'max');
  plan.recipe = { record: (out) => recordReduction(out, group, Form.Allreduce, reducing, NO_ROOT) };
  return group.plans.add(plan, CALL.name, 0, 0, '', NO_ROOT, undefined);
}

function count(ballot: Ballot, voter: StopVoter | undefined): boolean {
  spareBallot = ballot;
  if (ballot.number[0] === 0) return false;
  voter?.carried();
  return true;
}
