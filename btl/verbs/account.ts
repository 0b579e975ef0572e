import { type DomainHandle, native } from './native.js';
import type { Pin, PinBudget, PinOwner } from './pin-budget.js';

/** What one protection domain has taken of the process's budget, so that closing it gives all of that back. */
export class Account implements PinOwner {
  open: boolean = true;
  readonly pins: Set<Pin> = new Set();
  private bytes: number = 0;
  private windowBytes: number = 0;

  constructor(
    readonly handle: DomainHandle,
    readonly budget: PinBudget,
    readonly guarded: boolean,
  ) {}

  /** For buffers and queues. A negative count gives it back. Only a guarded domain is ever refused. */
  charge(bytes: number): boolean {
    if (!this.guarded) this.budget.charge(bytes);
    else if (!this.budget.chargeGuarded(bytes)) return false;
    this.bytes += bytes;
    return true;
  }

  /** As the budget's. */
  chargeWindow(bytes: number): boolean {
    if (!this.budget.chargeWindow(bytes)) return false;
    this.windowBytes += bytes;
    return true;
  }

  /** Closes the domain. */
  close(): void {
    this.open = false;
    native.closeDomain(this.handle);
    this.budget.forget(this);
    this.charge(-this.bytes);
    this.chargeWindow(-this.windowBytes);
  }
}
