// Stack traces as a program wants them: its own frames, and none of Hawser's.
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** V8 records the frames at once, and turns them into text only when `stack` is read. */
export interface Trace {
  readonly stack?: unknown;
}

/** Room for Hawser's frames above the program's. */
const OWN_DEPTH = 40;

/** A frame has a URL, or a path if a source map or a test runner has been at it. */
const OWN_FOLDERS: readonly string[] = ['bundle', 'lib', 'btl'].flatMap((name) => {
  // In a program's bundle there may be no URL. `packagePath` says so, with an error that needs this module.
  if (!import.meta.url?.startsWith('file:')) return [];
  const folder = join(fileURLToPath(import.meta.url), '../../..', name, '/');
  return [folder, pathToFileURL(folder).href];
});

/** The calls under way, and then the async functions that await the running one. */
export function captureTrace(): Trace {
  const trace = {};
  const limit = Error.stackTraceLimit;
  // Unlike an assignment, this does not throw under --frozen-intrinsics.
  Reflect.set(Error, 'stackTraceLimit', limit + OWN_DEPTH);
  Error.captureStackTrace(trace, captureTrace);
  Reflect.set(Error, 'stackTraceLimit', limit);
  return trace;
}

export function framesOf({ stack }: Trace): string[] {
  return typeof stack === 'string' ? stack.split('\n').filter((line) => line.startsWith('    at ')) : [];
}

/** From the program's innermost frame outward. Empty if it has none. */
export function programFrames(trace: Trace): string[] {
  const frames = framesOf(trace).filter((frame) => !OWN_FOLDERS.some((folder) => frame.includes(folder)));
  const first = frames.findIndex((frame) => /:\d+:\d+\)?$/.test(frame) && !/[ (]node:/.test(frame));
  return first < 0 ? [] : frames.slice(first);
}

/** The program's innermost frame, as FILE:LINE:COLUMN. */
export function lineOf(trace: Trace): string | undefined {
  const [frame] = programFrames(trace);
  return frame && (/\((.*)\)$/.exec(frame)?.[1] ?? frame.replace(/^ *at (async )?/, ''));
}
