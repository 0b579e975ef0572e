// Under --recover no timer may decide an outcome, and --synchronous-sends asks for strictness. So each call begins with a
// barrier that carries its signature, and whose shape is the same for all calls. After a failure the schedule runs on,
// sending alarms in place of data, so that no peer is left waiting.
import { HawserError } from '../../base/errors.js';
import { NO_DATA } from '../../data/convertor.js';
import { allreduce, barrier } from '../algorithms/choose.js';
import type { Collective, FailurePolicy } from '../collective.js';
import { ValueReduction } from '../ops/value-reduction.js';
import type { Procedure, Script } from '../runner.js';
import { OPEN, sliceOf, Slot } from '../schedule.js';
import { alarmOf, CALLS, Health, healthOf, signatureOf } from '../signature.js';
import { type Claim, contrast, nameCall, quote } from './wording.js';

class Standing {
  health: Health = Health.Sound;
  /** Why the health is neither sound nor disputed. */
  breakage: HawserError | undefined = undefined;
  fault: { readonly thrown: unknown } | undefined = undefined;
}

interface Findings {
  readonly first: Claim & { readonly signature: number };
  /** A call that differs from the first. */
  readonly other?: Claim;
  readonly fault?: string;
}

const BREAKAGES = [
  [Health.PeerLeft, 'HAWSER_PEER_LEFT', 'a rank has left the job without finishing it'],
  [Health.Detached, 'HAWSER_BUFFER_DETACHED', 'a rank transferred or shrank an array during it'],
  [Health.Unreachable, 'HAWSER_UNREACHABLE', 'a message could not be delivered'],
] as const;

function standingOf(collective: Collective): Standing {
  return collective.policyState as Standing;
}

function setHealth(collective: Collective, health: Health): void {
  standingOf(collective).health = health;
  collective.alarm = health === Health.Sound ? 0 : alarmOf(collective.plan.call, health);
}

export class Agreements implements FailurePolicy {
  admit(collective: Collective): void {
    const { plan, script, team } = collective;
    collective.policyState = new Standing();
    collective.script = () => this.agreed(collective, script);
    team.stack.countCollective?.();
    if (plan.fault !== undefined) this.faulted(collective, plan.fault.thrown);
  }

  stalled(): void {}

  broken(collective: Collective, error: HawserError): void {
    const standing = standingOf(collective);
    if (standing.breakage !== undefined) return;
    standing.breakage = error;
    const code = error.code === 'HAWSER_FINALIZED' ? 'HAWSER_PEER_LEFT' : error.code;
    setHealth(collective, BREAKAGES.find((breakage) => breakage[1] === code)?.[0] ?? Health.Unreachable);
  }

  foreign(collective: Collective, peer: number, signature: number): void {
    const breakage = BREAKAGES.find(([health]) => health === healthOf(signature));
    if (breakage === undefined) return this.dispute(collective);
    const [, code, reason] = breakage;
    const { plan, team } = collective;
    const message = `${plan.call.name} on ${team.label} failed on rank ${peer}, because ${reason}`;
    this.broken(collective, new HawserError(code, message));
  }

  faulted(collective: Collective, thrown: unknown): void {
    standingOf(collective).fault ??= { thrown };
    this.dispute(collective);
  }

  /** Ends the call on every rank if they differ, or one has a fault. */
  *agree(collective: Collective): Procedure {
    const { team } = collective;
    const schedule = team.schedule('barrier', { record: (out) => barrier(out, team) });
    yield collective.load(schedule, [NO_DATA, NO_DATA, NO_DATA], undefined);
    if (standingOf(collective).health === Health.Disputed) yield* this.explain(collective);
  }

  private dispute(collective: Collective): void {
    if (collective.sound) setHealth(collective, Health.Disputed);
  }

  private *agreed(collective: Collective, script: Script | undefined): Procedure<unknown> {
    const { plan, slots, reduction, team } = collective;
    yield* this.agree(collective);
    let result;
    if (plan.call !== CALLS.barrier && plan.fault === undefined) {
      collective.slots = slots;
      collective.reduction = reduction;
      if (script !== undefined) result = yield* script(collective);
      else yield collective.load(team.scheduleOf(plan), slots, reduction);
    }
    const filled = collective.slots;
    if (plan.fallible) yield* this.agree(collective);
    collective.slots = filled;
    collective.reduction = reduction;
    const { fault, breakage } = standingOf(collective);
    if (!collective.sound) throw fault ? fault.thrown : (breakage ?? this.mismatch(collective, undefined));
    return result;
  }

  /** In a dispute all ranks get here, and compare their calls. */
  private *explain(collective: Collective): Procedure<never> {
    const { team, plan } = collective;
    const { fault } = standingOf(collective);
    const first = { rank: team.rank, signature: plan.signature, text: String(plan) };
    const reduction = new ValueReduction(merge as (a: unknown, b: unknown) => unknown);
    const findings = reduction.messageOf({ first, fault: fault && quote(first, fault.thrown) });
    const [data, into] = [sliceOf(Slot.Data, OPEN), sliceOf(Slot.Into, OPEN)];
    const schedule = team.schedule('findings', {
      native: false,
      record: (out) => allreduce(out, team, { data, into, elementBytes: 1, commutes: false }),
    });
    collective.signature = signatureOf(CALLS['a comparison of mismatched calls'], 0);
    setHealth(collective, Health.Sound);
    yield collective.load(schedule, [findings, NO_DATA, NO_DATA], reduction);
    if (fault) throw fault.thrown;
    const all = collective.sound ? (reduction.valueIn(collective.slots[Slot.Into]) as Findings) : undefined;
    throw this.mismatch(collective, all);
  }

  private mismatch({ team, tag, plan }: Collective, findings: Findings | undefined): HawserError {
    const problem = findings?.other
      ? contrast(findings.first, findings.other)
      : (findings?.fault ?? `another rank's call differs from ${plan}`);
    return new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${nameCall(team.label, tag)}: ${problem}`);
  }
}

function merge(left: Findings, right: Findings): Findings {
  const differs = left.first.signature !== right.first.signature;
  return {
    first: left.first,
    other: left.other ?? (differs ? right.first : right.other),
    fault: left.fault ?? right.fault,
  };
}
