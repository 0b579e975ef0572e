// The wait and test families. Each call is about the operations that are active when it is made.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { show } from '../comm/checks.js';
import { Outcome, type Pending, PendingPromise } from '../comm/pending.js';
import type { Stack } from '../comm/stack.js';
import type { Selection } from '../engine/choices.js';
import { allDone, DONE, type Operation } from '../pml/operation.js';
import { Request } from '../pml/request.js';
import { Handle, type MessageRequest, PersistentHandle, type PersistentRequest } from './handles.js';
import { emptyStatus, type Status } from './status.js';

/** One request's outcome, among several. */
export interface Completion {
  /** The request's place in the list given. */
  index: number;
  /** What it moved. */
  status: Status;
}

/** A list for the wait and test functions. Null and undefined count as inactive requests. */
export type RequestList = readonly (MessageRequest | Pending<unknown> | null | undefined)[];

type Entry = Handle | Outcome;
/** By place in the list. Its holes are inactive. */
type Entries = readonly (Entry | undefined)[];

function invalid(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', problem);
}

function checkList(call: string, requests: unknown, options: unknown): void {
  if (!Array.isArray(requests)) invalid(`${call}: expected an array of requests, not ${show(requests)}`);
  if (options !== undefined) checkNoOptions(call, options);
}

function entriesOf(call: string, requests: RequestList, options: unknown): Entries {
  checkList(call, requests, options);
  const entries = new Array<Entry | undefined>(requests.length);
  for (let index = 0; index < requests.length; index++) {
    const request = requests[index];
    if (request instanceof Handle) entries[index] = request;
    else if (request instanceof PersistentHandle) entries[index] = request.current;
    else if (request !== undefined && request !== null) entries[index] = outcomeAt(index, request);
  }
  return entries;
}

function outcomeAt(index: number, request: unknown): Outcome {
  const outcome = PendingPromise.outcomeOf(request);
  if (outcome !== undefined) return outcome;
  const given = request instanceof Promise ? 'another promise' : show(request);
  return invalid(
    `requests[${index}] must come from isend, irecv, sendInit, recvInit, recvArray, a collective or a value call, not be ${given}`,
  );
}

function activeAmong(entries: Entries): Entries {
  let index = 0;
  while (index < entries.length && entries[index]?.active !== false) index++;
  if (index === entries.length) return entries;
  const active = new Array<Entry | undefined>(entries.length);
  for (index = 0; index < entries.length; index++) if (entries[index]?.active) active[index] = entries[index];
  return active;
}

function recordsOf(active: Entries): (Operation | undefined)[] {
  const records = new Array<Operation | undefined>(active.length);
  for (let index = 0; index < active.length; index++) records[index] = active[index]?.request;
  return records;
}

/** Undefined if the list is all holes. */
function stackOf(entries: Entries): Stack | undefined {
  for (let index = 0; index < entries.length; index++)
    if (entries[index] !== undefined) return entries[index]!.stack;
  return undefined;
}

function statusOfEntry(entry: Entry | undefined): Status {
  return (entry instanceof Handle ? entry.status : undefined) ?? emptyStatus();
}

function isCancelled(entry: Entry | undefined): boolean {
  return entry instanceof Handle && entry.cancelled;
}

function beginWait(active: Entries): void {
  for (let index = 0; index < active.length; index++) {
    const entry = active[index];
    if (entry instanceof Outcome) entry.beginWait();
  }
}

function endWait(active: Entries): void {
  for (let index = 0; index < active.length; index++) {
    const entry = active[index];
    if (entry instanceof Outcome) entry.endWait();
  }
}

/** A failure is thrown before anything else is reported, so that no other request's status is lost with it. */
function reportDone(done: Entries): void {
  // Counted loops, here and in waitAllSync, are a fraction of the code of iterators, which counts until V8 has compiled them.
  for (let index = 0; index < done.length; index++)
    if (done[index] !== undefined) throwIfFailed(done[index]!);
  for (let index = 0; index < done.length; index++) if (done[index] !== undefined) retire(done[index]!);
}

function throwIfFailed(entry: Entry): void {
  entry.absorb();
  if (entry.failed) entry.report();
}

function retire(entry: Entry): void {
  if (entry instanceof Handle) entry.active = false;
  else entry.report();
}

function reportAll(entries: Entries, active: Entries): Status[] {
  reportDone(active);
  const statuses = new Array<Status>(entries.length);
  for (let index = 0; index < entries.length; index++) statuses[index] = statusOfEntry(entries[index]);
  return statuses;
}

function endWaitAll(entries: Entries, active: Entries): Status[] {
  try {
    return reportAll(entries, active);
  } finally {
    endWait(active);
  }
}

/** DONE stands for one whose outcome is known here, as a send's to NO_RANK is from the start. */
function operationsOf(active: Entries): (Operation | undefined)[] {
  const operations = new Array<Operation | undefined>(active.length);
  for (let index = 0; index < active.length; index++) {
    const entry = active[index];
    operations[index] = entry === undefined || isCancelled(entry) ? undefined : (entry.request ?? DONE);
  }
  return operations;
}

function hasAny(operations: readonly (Operation | undefined)[]): boolean {
  for (let index = 0; index < operations.length; index++) if (operations[index] !== undefined) return true;
  return false;
}

/** @param done The places of requests that the PML says are done. */
function reportSome(active: Entries, done: readonly number[]): Completion[] {
  for (let at = 0; at < done.length; at++) throwIfFailed(active[done[at]]!);
  const completions = [];
  for (let at = 0; at < done.length; at++) {
    const entry = active[done[at]]!;
    if (isCancelled(entry)) continue;
    retire(entry);
    completions.push({ index: done[at], status: statusOfEntry(entry) });
  }
  return completions;
}

async function waitFor<T>(
  call: string,
  requests: RequestList,
  options: unknown,
  want: 'any' | 'some',
  result: (completions: Completion[]) => T,
): Promise<T> {
  const entries = entriesOf(call, requests, options);
  const stack = stackOf(entries);
  if (stack === undefined) return result([]);
  const { engine, choices } = stack;
  const active = activeAmong(entries);
  beginWait(active);
  try {
    // Without this, a list that always holds a finished request would starve the others.
    engine.poll();
    for (let operations; hasAny((operations = operationsOf(active)));) {
      let done = await engine.promise(choices.select(operations, want), indexesOf);
      // More may have finished while the promise waited its turn.
      if (want === 'some' && hasAny((operations = operationsOf(active))) && done.some(isAwaited, active))
        done = await engine.promise(choices.select(operations, want), indexesOf);
      const completions = reportSome(active, done);
      // It is empty if the request that ended the wait was cancelled.
      if (completions.length > 0) return result(completions);
    }
    return result(await engine.resolved([]));
  } finally {
    endWait(active);
  }
}

function indexesOf({ indexes }: Selection): readonly number[] {
  return indexes;
}

function isAwaited(this: Entries, index: number): boolean {
  return this[index]!.request !== undefined;
}

function firstOf(completions: Completion[]): Completion | undefined {
  return completions.length === 0 ? undefined : completions[0];
}

function allOf(completions: Completion[]): Completion[] {
  return completions;
}

function reportNow(entries: Entries, want: 'any' | 'some', blocking: boolean): Completion[] {
  const stack = stackOf(entries);
  if (stack === undefined) return [];
  const { engine, choices } = stack;
  const active = activeAmong(entries);
  engine.poll();
  const operations = operationsOf(active);
  if (blocking && hasAny(operations) && !operations.includes(DONE))
    engine.block(choices.select(operations, 'any'));
  const done = choices.test(operations, want);
  if (done !== undefined) return reportSome(active, done);
  engine.foundNothing();
  return [];
}

/** Starts every request, or none if one cannot start. Null and undefined are passed over. */
export function startAll(
  requests: readonly (PersistentRequest | null | undefined)[],
  options?: NoOptions,
): void {
  checkList('startAll', requests, options);
  const handles = requests as readonly (PersistentHandle | null | undefined)[];
  let prepared = 0;
  try {
    for (; prepared < handles.length; prepared++) {
      const handle = handles[prepared];
      if (handle instanceof PersistentHandle) handle.prepare();
      else if (handle !== undefined && handle !== null)
        invalid(`requests[${prepared}] must come from sendInit or recvInit, not be ${show(handle)}`);
    }
    for (let index = 0; index < handles.length; index++) handles[index]?.launch();
  } catch (error) {
    while (prepared > 0) handles[--prepared]?.unprepare();
    throw error;
  }
}

/** Waits until every request is done. If any failed, the first failure is thrown and the rest stay active. */
export function waitAll(requests: RequestList, options?: NoOptions): Promise<Status[]> {
  try {
    const entries = entriesOf('waitAll', requests, options);
    const active = activeAmong(entries);
    const stack = stackOf(entries);
    if (stack === undefined) return Promise.resolve(reportAll(entries, active));
    beginWait(active);
    return stack.engine.promise(allDone(recordsOf(active)), endWaitAll.bind(undefined, entries, active));
  } catch (error) {
    return Promise.reject(error);
  }
}

/** As {@link waitAll}, but blocks the thread. */
export function waitAllSync(requests: RequestList, options?: NoOptions): Status[] {
  const entries = entriesOf('waitAllSync', requests, options);
  for (let index = 0; index < entries.length; index++) {
    const request = entries[index]?.request;
    if (request instanceof Request) request.held = true;
  }
  for (let index = 0; index < entries.length; index++) {
    const entry = entries[index];
    if (entry?.request?.done === false) entry.stack.engine.block(entry.request);
    // Done now, while later messages are on their way.
    entry?.absorb();
  }
  stackOf(entries)?.engine.block(DONE);
  return reportAll(entries, activeAmong(entries));
}

/** Waits until one active request is done. Undefined when none is active. */
export function waitAny(requests: RequestList, options?: NoOptions): Promise<Completion | undefined> {
  return waitFor('waitAny', requests, options, 'any', firstOf);
}

/** As {@link waitAny}, but blocks the thread. */
export function waitAnySync(requests: RequestList, options?: NoOptions): Completion | undefined {
  return firstOf(reportNow(entriesOf('waitAnySync', requests, options), 'any', true));
}

/** Waits until at least one active request is done, and reports all that are. Empty when none is active. */
export function waitSome(requests: RequestList, options?: NoOptions): Promise<Completion[]> {
  return waitFor('waitSome', requests, options, 'some', allOf);
}

/** As {@link waitSome}, but blocks the thread. */
export function waitSomeSync(requests: RequestList, options?: NoOptions): Completion[] {
  return reportNow(entriesOf('waitSomeSync', requests, options), 'some', true);
}

/** Every status if every request is done. Otherwise undefined, and all stay active. */
export function testAll(requests: RequestList, options?: NoOptions): Status[] | undefined {
  const entries = entriesOf('testAll', requests, options);
  const active = activeAmong(entries);
  const stack = stackOf(entries);
  if (stack === undefined) return reportAll(entries, active);
  const { engine, choices } = stack;
  engine.poll();
  if (choices.test(recordsOf(active), 'all') !== undefined) return reportAll(entries, active);
  engine.foundNothing();
  return undefined;
}

/** One active request that is done, if there is one. */
export function testAny(requests: RequestList, options?: NoOptions): Completion | undefined {
  return firstOf(reportNow(entriesOf('testAny', requests, options), 'any', false));
}

/** The active requests that are done. */
export function testSome(requests: RequestList, options?: NoOptions): Completion[] {
  return reportNow(entriesOf('testSome', requests, options), 'some', false);
}
