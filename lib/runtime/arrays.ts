// Array files, as the process sees them.
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { ELEMENT_TYPES } from '../coll/element.js';
import type { ArrayType, TypedArray } from '../data/typed-array.js';
import { provideHost } from '../io/host.js';
import { checkPath, headerOf, headerOfSync } from '../io/info.js';
import type { Header } from '../io/npy.js';
import { currentSession, sessionIfJoined } from './index.js';

provideHost(() => {
  const { rank, recovery } = currentSession('writeArray');
  return { poller: rank.poller, log: recovery?.protocol.values };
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
