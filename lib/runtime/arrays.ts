// Array files, as the process sees them.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { ELEMENT_TYPES } from '../coll/element.js';
import type { ArrayType, TypedArray } from '../data/typed-array.js';
import { type Log, provideHost } from '../io/host.js';
import { checkPath, headerOf, headerOfSync } from '../io/info.js';
import type { Header } from '../io/npy.js';
import { EventKind } from '../vprotocol/events.js';
import type { Journal } from '../vprotocol/journal.js';
import { currentSession, sessionIfJoined } from './index.js';

provideHost(() => {
  const { rank, recovery } = currentSession('writeArray');
  return { poller: rank.poller, log: recovery && logIn(recovery.protocol['journal']) };
});

/** What a .npy file holds. */
export interface ArrayInfo {
  /** Its dimensions. A complex array has a last one of 2, for the real and imaginary parts. */
  shape: number[];
  /** The class of array to read it into. For booleans that is Uint8Array. */
  type: ArrayType<TypedArray>;
}

/** Reads a .npy file's header. It needs no job and no other rank. Under `--recover`, after `init`, it is logged. */
export async function arrayInfo(path: string, options?: NoOptions): Promise<ArrayInfo> {
  return infoOf(await inspect(path, options, headerOf));
}

/** As {@link arrayInfo}, but blocks the thread. */
export function arrayInfoSync(path: string, options?: NoOptions): ArrayInfo {
  return infoOf(inspect(path, options, headerOfSync));
}

function inspect<T>(path: string, options: NoOptions | undefined, read: (path: string) => T): T {
  checkNoOptions('arrayInfo', options);
  checkPath(path);
  const protocol = sessionIfJoined()?.recovery?.protocol;
  return protocol === undefined ? read(path) : protocol.logged(() => read(path));
}

function infoOf({ shape, type }: Header): ArrayInfo {
  return { shape, type: ELEMENT_TYPES.get(type)!.array as unknown as ArrayType<TypedArray> };
}

// `logged` would not do: it gives a later outcome only through the event loop, which a blocking call does not run.
function logIn(journal: Journal): Log {
  return {
    reserve(name) {
      const event = journal.count(name, EventKind.Value);
      const call = journal.clock;
      return {
        recorded: event && Buffer.from(event.bytes).toString(),
        record: (text) => journal.record(EventKind.Value, call, [], Buffer.from(text)),
      };
    },
    fail: (message) => journal['around'].fail(new HawserError('HAWSER_UNRECOVERABLE', message)),
  };
}
