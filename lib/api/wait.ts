// The wait and test families. Each call is about the operations that are active when it is made.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { show } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import { allDone, DONE } from '../pml/operation.js';
import type { Request } from '../pml/request.js';
import { Handle, type MessageRequest, PersistentHandle, type PersistentRequest } from './handles.js';

import { emptyStatus, type Status } from './status.js';

/** One request's outcome, among several. */
export interface Completion {
  /** The request's place in the list given. */
  index: number;
  /** What it moved. */
  status: Status;
}

type Requests = readonly MessageRequest[];
/** By place in the list, with holes for the requests that were inactive. */
type Active = readonly (Handle | undefined)[];

function invalid(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', problem);
}

function checkList(call: string, requests: unknown, options: unknown): void {
  if (!Array.isArray(requests)) invalid(`${call}: expected an array of requests, not ${show(requests)}`);
  if (options !== undefined) checkNoOptions(call, options);
}

function handlesOf(call: string, requests: Requests, options: unknown): Handle[] {
  checkList(call, requests, options);
  const handles = new Array<Handle>(requests.length);
  for (let index = 0; index < requests.length; index++) {
    const request = requests[index];
    if (request instanceof Handle) handles[index] = request;
    else if (request instanceof PersistentHandle) handles[index] = request.current;
    else
      invalid(
        `requests[${index}] must come from isend, irecv, sendInit or recvInit, not be ${show(request)}`,
      );
  }
  return handles;
}

function activeAmong(handles: readonly Handle[]): Active {
  let index = 0;
  while (index < handles.length && handles[index].active) index++;
  return index === handles.length ? handles : handles.map((handle) => (handle.active ? handle : undefined));
}

function recordsOf(active: Active): (Request | undefined)[] {
  const records = new Array<Request | undefined>(active.length);
  for (let index = 0; index < active.length; index++) records[index] = active[index]?.request;
  return records;
}

function stackOf(handles: readonly Handle[]): Stack {
  return handles[0].member.stack;
}

/** A failure is thrown before anything else is reported, so that no other request's status is lost with it. */
function reportDone(done: Active): void {
  // Counted loops, here and in waitAllSync, are a fraction of the code of iterators, which counts until V8 has compiled them.
  for (let index = 0; index < done.length; index++) {
    const handle = done[index];
    if (handle === undefined) continue;
    handle.absorb();
    if (handle.error !== undefined && !handle.cancelled) handle.report();
  }
  for (let index = 0; index < done.length; index++)
    if (done[index] !== undefined) done[index]!.active = false;
}

function reportAll(handles: readonly Handle[], active: Active): Status[] {
  reportDone(active);
  const statuses = new Array<Status>(handles.length);
  for (let index = 0; index < handles.length; index++)
    statuses[index] = handles[index].status ?? emptyStatus();
  return statuses;
}

/** Whether its outcome is known here, as a send's to NO_RANK is from the start. */
function isOver(handle: Handle | undefined): boolean {
  return handle !== undefined && handle.request === undefined && !handle.cancelled;
}

/** @param done The places of requests that the PML says are done. */
function reportSome(active: Active, done: readonly number[] | undefined, want: 'any' | 'some'): Completion[] {
  const chosen = new Set(done?.filter((index) => !active[index]!.cancelled));
  const indexes = [...active.keys()].filter((index) => chosen.has(index) || isOver(active[index]));
  if (want === 'any') indexes.splice(1);
  reportDone(indexes.map((index) => active[index]));
  return indexes.map((index) => ({ index, status: active[index]!.report() }));
}

function mustWait(active: Active): boolean {
  return !active.some(isOver) && recordsOf(active).some(Boolean);
}

async function waitFor(handles: readonly Handle[], want: 'any' | 'some'): Promise<Completion[]> {
  if (handles.length === 0) return [];
  const { engine, choices } = stackOf(handles);
  const active = activeAmong(handles);
  const select = (): Promise<readonly number[]> =>
    engine.promise(choices.select(recordsOf(active), want), ({ indexes }) => indexes);
  // Without this, a list that always holds a finished request would starve the others.
  engine.poll();
  while (mustWait(active)) {
    let done = await select();
    // More may have finished while the promise waited its turn.
    if (want === 'some' && done.some((index) => active[index]!.request !== undefined)) done = await select();
    const completions = reportSome(active, done, want);
    // It is empty if the request that ended the wait was cancelled.
    if (completions.length > 0) return completions;
  }
  const done = choices.test(recordsOf(active), want);
  return await engine.promise(DONE, () => reportSome(active, done, want));
}

function reportNow(handles: readonly Handle[], want: 'any' | 'some', blocking: boolean): Completion[] {
  if (handles.length === 0) return [];
  const { engine, choices } = stackOf(handles);
  const active = activeAmong(handles);
  engine.poll();
  if (blocking && mustWait(active)) engine.block(choices.select(recordsOf(active), 'any'));
  const completions = reportSome(active, choices.test(recordsOf(active), want), want);
  if (completions.length === 0) engine.foundNothing();
  return completions;
}

/** Starts every request, or none if one cannot start. */
export function startAll(requests: readonly PersistentRequest[], options?: NoOptions): void {
  checkList('startAll', requests, options);
  const handles = requests as readonly PersistentHandle[];
  let prepared = 0;
  try {
    for (; prepared < handles.length; prepared++) {
      const handle = handles[prepared];
      if (handle instanceof PersistentHandle) handle.prepare();
      else invalid(`requests[${prepared}] must come from sendInit or recvInit, not be ${show(handle)}`);
    }
    for (let index = 0; index < handles.length; index++) handles[index].launch();
  } catch (error) {
    while (prepared > 0) handles[--prepared].unprepare();
    throw error;
  }
}

/** Waits until every request is done. If any failed, the first failure is thrown and the rest stay active. */
export function waitAll(requests: readonly MessageRequest[], options?: NoOptions): Promise<Status[]> {
  try {
    const handles = handlesOf('waitAll', requests, options);
    if (handles.length === 0) return Promise.resolve([]);
    const active = activeAmong(handles);
    return stackOf(handles).engine.promise(
      allDone(recordsOf(active)),
      reportAll.bind(undefined, handles, active),
    );
  } catch (error) {
    return Promise.reject(error);
  }
}

/** As {@link waitAll}, but blocks the thread. */
export function waitAllSync(requests: readonly MessageRequest[], options?: NoOptions): Status[] {
  const handles = handlesOf('waitAllSync', requests, options);
  for (let index = 0; index < handles.length; index++) {
    const { request } = handles[index];
    if (request !== undefined) request.held = true;
  }
  for (let index = 0; index < handles.length; index++) {
    const handle = handles[index];
    if (handle.request?.done === false) handle.member.stack.engine.block(handle.request);
    // Done now, while later messages are on their way.
    handle.absorb();
  }
  if (handles.length > 0) stackOf(handles).engine.block(DONE);
  return reportAll(handles, activeAmong(handles));
}

/** Waits until one active request is done. Undefined when none is active. */
export async function waitAny(
  requests: readonly MessageRequest[],
  options?: NoOptions,
): Promise<Completion | undefined> {
  return (await waitFor(handlesOf('waitAny', requests, options), 'any'))[0];
}

/** As {@link waitAny}, but blocks the thread. */
export function waitAnySync(
  requests: readonly MessageRequest[],
  options?: NoOptions,
): Completion | undefined {
  return reportNow(handlesOf('waitAnySync', requests, options), 'any', true)[0];
}

/** Waits until at least one active request is done, and reports all that are. Empty when none is active. */
export async function waitSome(
  requests: readonly MessageRequest[],
  options?: NoOptions,
): Promise<Completion[]> {
  return await waitFor(handlesOf('waitSome', requests, options), 'some');
}

/** As {@link waitSome}, but blocks the thread. */
export function waitSomeSync(requests: readonly MessageRequest[], options?: NoOptions): Completion[] {
  return reportNow(handlesOf('waitSomeSync', requests, options), 'some', true);
}

/** Every status if every request is done. Otherwise undefined, and all stay active. */
export function testAll(requests: readonly MessageRequest[], options?: NoOptions): Status[] | undefined {
  const handles = handlesOf('testAll', requests, options);
  if (handles.length === 0) return [];
  const { engine, choices } = stackOf(handles);
  engine.poll();
  const active = activeAmong(handles);
  if (choices.test(recordsOf(active), 'all') !== undefined) return reportAll(handles, active);
  engine.foundNothing();
  return undefined;
}

/** One active request that is done, if there is one. */
export function testAny(requests: readonly MessageRequest[], options?: NoOptions): Completion | undefined {
  return reportNow(handlesOf('testAny', requests, options), 'any', false)[0];
}

/** The active requests that are done. */
export function testSome(requests: readonly MessageRequest[], options?: NoOptions): Completion[] {
  return reportNow(handlesOf('testSome', requests, options), 'some', false);
}
