// Where the program started each operation. A stack trace for each call takes microseconds, so only --call-sites keeps them.
import { atCall, claim } from '../base/errors.js';
import { captureTrace, lineOf, type Trace } from '../base/traces.js';
import { DONE, type Operation } from '../pml/operation.js';
import type { Request } from '../pml/request.js';

/** A program may drop any number of requests, and these must not pile up. */
const MOST_UNREPORTED = 1000;
const LINES_NAMED = 3;

const traces: WeakMap<Operation, Trace> = new WeakMap();

export class CallSites {
  /** The operations that are not done, each with the context of its messages. */
  readonly pending: Map<Operation, number> = new Map();
  /** The program's requests whose outcome it has yet to take. */
  readonly unreported: Set<Request> = new Set();

  /** Call from within the program's call. */
  note(operation: Operation, context: number): void {
    if (operation === DONE) return;
    traces.set(operation, captureTrace());
    if (operation.done) return;
    this.pending.set(operation, context);
    operation.watch(() => this.pending.delete(operation));
  }

  lend(request: Request): void {
    if (this.unreported.size < MOST_UNREPORTED) this.unreported.add(request);
  }
}

export function siteOf(operation: Operation): Trace | undefined {
  return traces.get(operation);
}

/** The program's lines that started these, each once. */
export function linesOf(operations: Iterable<Operation>): string[] {
  const lines = new Set<string>();
  for (const operation of operations) {
    const site = siteOf(operation);
    const line = site && lineOf(site);
    if (line !== undefined && lines.add(line).size === LINES_NAMED) break;
  }
  return [...lines];
}

/** To follow a complaint about active requests. */
export function whereActive({ sites }: { sites: CallSites | undefined }): string {
  if (sites === undefined) return ' (--call-sites shows where it was started)';
  const lines = linesOf([...sites.unreported, ...sites.pending.keys()]);
  return lines.length === 0 ? '' : ` (started at ${lines.join(', and at ')})`;
}

export function throwIfFailed(operation: Operation): void {
  if (operation.error !== undefined) throw atCall(claim(operation.error, siteOf(operation)));
}
