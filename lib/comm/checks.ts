// Checks on a program's arguments. Each passes quickly, and otherwise names what is wrong.
import { inspect } from 'node:util';
import { type ErrorCode, HawserError } from '../base/errors.js';
import { unknownOption } from '../base/options.js';
import { type Convertor, type Data, isData } from '../data/convertor.js';
import { Section } from '../data/section.js';
import { byteLengthOfArray, isTypedArray } from '../data/typed-array.js';
import { ANY_SOURCE, ANY_TAG } from '../pml/pml.js';
import type { Stack } from './stack.js';

/** A peer that is not there, as at the edge of a grid: sends and receives complete at once. */
export const NO_RANK = -4;

/** How a send completes. */
export interface SendOptions {
  /**
   * standard (the default): done once the buffer may be reused. synchronous: done once matched.
   * buffered: copied, and done at once. ready: as standard, for a receive known to be posted.
   */
  mode?: 'standard' | 'synchronous' | 'buffered' | 'ready';
}

/** Giving up consumes no message, and a match already made wins. */
export interface WaitOptions {
  /** Gives up with the signal's reason. Not for the Sync forms, in which nothing could abort it. */
  signal?: AbortSignal;
  /** Gives up with HAWSER_TIMEOUT after this long. */
  timeoutMs?: number;
}

const SEND_MODES: readonly unknown[] = ['standard', 'synchronous', 'buffered', 'ready'];

export function refuse(stack: Stack, code: ErrorCode, problem: string): never {
  throw new HawserError(code, `rank ${stack.rank}: ${problem}`);
}

/** A short form of any value, for an error's message. */
export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 40, breakLength: Infinity });
}

export function checkRunning(stack: Stack): void {
  if (stack.finalized === true) refuseEnded(stack);
}

function refuseEnded(stack: Stack): never {
  if (stack.connection !== undefined) refuse(stack, 'HAWSER_INVALID_STATE', 'this connection has been freed');
  refuse(stack, 'HAWSER_FINALIZED', 'this rank has already finalized');
}

/** For a call that would let the other ranks at this one's memory or files. */
export function checkInJob(stack: Stack, call: string, what: string): void {
  if (stack.connection !== undefined)
    refuse(stack, 'HAWSER_INVALID_STATE', `${call} needs a job: a connection opens no ${what} to its peer`);
}

export function checkData(stack: Stack, data: Data, name: string): void {
  if (!isTypedArray(data) || byteLengthOfArray(data) === 0) checkUnusualData(stack, data, name);
}

function checkUnusualData(stack: Stack, data: Data, name: string): void {
  if (!isData(data)) {
    const expected = 'a typed array, DataView, ArrayBuffer or section';
    refuse(
      stack,
      'HAWSER_INVALID_BUFFER',
      `${name} must be ${expected}, not ${show(data)}; sendValue takes any value`,
    );
  }
  if (!isReadable(data)) refuse(stack, 'HAWSER_BUFFER_DETACHED', `${name} has been transferred or shrunk`);
}

export function checkWritable(stack: Stack, target: Convertor, name: string): void {
  if (!target.writable)
    refuse(
      stack,
      'HAWSER_INVALID_BUFFER',
      `${name} has runs that overlap, so it can be sent but not received into`,
    );
}

// Lost memory looks empty, and only using it tells the two apart.
function isReadable(data: Data): boolean {
  try {
    if (data instanceof Section) return isReadable(data.array) && data.array.length >= data.end;
    if (isTypedArray(data)) data.at(0);
    else if (ArrayBuffer.isView(data)) void data.byteLength;
    else new Uint8Array(data, 0, 0);
    return true;
  } catch {
    return false;
  }
}

export function checkRank(stack: Stack, rank: number, size: number, name: string): void {
  if (!(Number.isInteger(rank) && rank >= 0 && rank < size)) refuseRank(stack, rank, size, name);
}

// Apart from the checks, which V8 then finds short enough to inline.
function refuseRank(stack: Stack, rank: number, size: number, name: string): never {
  const given = rank === ANY_SOURCE ? 'ANY_SOURCE' : rank === NO_RANK ? 'NO_RANK' : show(rank);
  refuse(stack, 'HAWSER_INVALID_RANK', `${name} must be a rank from 0 to ${size - 1}, not ${given}`);
}

export function checkTag(stack: Stack, tag: number): void {
  if (!(Number.isInteger(tag) && tag >= 0 && tag <= 0x7fffffff)) refuseTag(stack, tag);
}

function refuseTag(stack: Stack, tag: number): never {
  const given = tag === ANY_TAG ? 'ANY_TAG' : show(tag);
  refuse(stack, 'HAWSER_INVALID_TAG', `tag must be a whole number from 0 to 2^31 - 1, not ${given}`);
}

function checkOptionNames(stack: Stack, options: object, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null) {
    refuse(stack, 'HAWSER_INVALID_ARGUMENT', `options must be an object, not ${show(options)}`);
  }
  const problem = unknownOption(options, known);
  if (problem !== undefined) refuse(stack, 'HAWSER_INVALID_ARGUMENT', problem);
}

export function checkSendOptions(stack: Stack, options: SendOptions): void {
  checkOptionNames(stack, options, ['mode']);
  if (options.mode === undefined || SEND_MODES.includes(options.mode)) return;
  refuse(
    stack,
    'HAWSER_INVALID_ARGUMENT',
    `mode must be one of ${SEND_MODES.join(', ')}, not ${show(options.mode)}`,
  );
}

/** Also throws the reason of a signal that has already been aborted. */
export function checkWaitOptions(stack: Stack, options: WaitOptions, blocking: boolean): void {
  checkOptionNames(stack, options, ['timeoutMs', 'signal']);
  const { signal, timeoutMs } = options;
  if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs >= 0)) {
    refuse(stack, 'HAWSER_INVALID_ARGUMENT', `timeoutMs must be a number, 0 or more, not ${show(timeoutMs)}`);
  }
  if (signal === undefined) return;
  if (blocking) refuse(stack, 'HAWSER_INVALID_ARGUMENT', 'no signal can fire in a Sync call: use timeoutMs');
  if (!(signal instanceof AbortSignal)) {
    refuse(stack, 'HAWSER_INVALID_ARGUMENT', `signal must be an AbortSignal, not ${show(signal)}`);
  }
  signal.throwIfAborted();
}
