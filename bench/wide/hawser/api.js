// The public API of whichever checkout is under test: its entry point is the program's first argument.
import { pathToFileURL } from 'node:url';

export const {
  ANY_SOURCE,
  ANY_TAG,
  checkpoint,
  indexed,
  init,
  restore,
  startAll,
  strided,
  subarray,
  testAll,
  waitAll,
  waitAllSync,
  waitAny,
  waitAnySync,
  withPool,
} = await import(pathToFileURL(process.argv[2]));

export const world = await init();
export const { rank, size } = world;
