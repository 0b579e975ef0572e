// The adapters of a process. Its job and its connections share them, and poll them as one.
import type { Poller } from '../../lib/base/poller.js';
import type { BtlContext } from '../btl.js';
import { PinBudget } from './pin-budget.js';
import type { Plan } from './plan.js';
import { Port } from './port.js';
import { type Inventory, openPorts } from './survey.js';

/** Settings are read anew for each connection, and these decide which ports open and how. */
function choiceOf({ settings }: BtlContext): string {
  return JSON.stringify([settings.iface, settings.verbsPkey, settings.verbsTrafficClass]);
}

export class Adapters {
  private static readonly ofPoller: WeakMap<Poller, Map<string, Adapters>> = new WeakMap();
  readonly inventory: Inventory;
  /** In the inventory's order. */
  readonly ports: readonly Port[];
  private readonly users: Set<BtlContext> = new Set();
  private budget: PinBudget | undefined = undefined;
  private job: BtlContext | undefined = undefined;

  private constructor({ settings, poller, timers }: BtlContext) {
    this.inventory = openPorts(settings);
    this.ports = this.inventory.ports.map((found) => new Port(found, { poller, timers }));
  }

  /** They stay open until the last context leaves. */
  static join(context: BtlContext): Adapters {
    const open = Adapters.ofPoller.get(context.poller) ?? new Map<string, Adapters>();
    const adapters = open.get(choiceOf(context)) ?? new Adapters(context);
    Adapters.ofPoller.set(context.poller, open.set(choiceOf(context), adapters));
    adapters.users.add(context);
    return adapters;
  }

  /** The process's one budget. A job's plan sets its limits, since that keeps room for the job's peers. */
  budgetFor(context: BtlContext, plan: Plan): PinBudget {
    if (context.guarded !== true) this.job = context;
    this.budget ??= new PinBudget(plan, context.timers);
    if ((this.job ?? context) === context) this.budget.plan = plan;
    return this.budget;
  }

  /** Close the context's domains first. */
  leave(context: BtlContext): void {
    if (this.job === context) this.job = undefined;
    if (!this.users.delete(context) || this.users.size > 0) return;
    Adapters.ofPoller.get(context.poller)!.delete(choiceOf(context));
    for (const port of this.ports) port.close();
  }

  poll(): number {
    let count = 0;
    for (let i = 0; i < this.ports.length; i++) count += this.ports[i].poll();
    return count;
  }

  arm(): boolean {
    return this.ports.every((port) => port.arm());
  }

  /** A request for a wake-up cannot be withdrawn, and costs one spurious event. */
  disarm(): void {}
}
