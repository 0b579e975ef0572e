// A replay reads a file again, so under --recover the job keeps a version that it has read and then replaced.
import { resolve } from 'node:path';
import { dropKept } from './draft.js';
import { withFilesSync } from './files.js';

/** For each path that this process has read, whether the file there is still the one. */
const paths: Map<string, boolean> = new Map();

export function noteRead(path: string): void {
  // The rank's own handler comes first, and waits until no rank can be restarted.
  if (paths.size === 0) process.on('exit', dropAll);
  paths.set(resolve(path), true);
}

export function hasRead(path: string): boolean {
  return paths.get(resolve(path)) === true;
}

/** Call once a version has been kept. */
export function noteKept(path: string): void {
  noteRead(path);
  paths.set(resolve(path), false);
}

function dropAll(): void {
  for (const path of paths.keys()) withFilesSync((files) => dropKept(files, path));
}
