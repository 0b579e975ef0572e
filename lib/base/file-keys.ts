// Lets another process of this host open a file that has no name, such as a memfd.
import { fstatSync, openSync, statSync } from 'node:fs';

/** Good while its maker keeps the descriptor open. */
export interface FileKey {
  readonly pid: number;
  readonly fd: number;
  readonly inode: number;
}

export function keyOfFile(fd: number): FileKey {
  return { pid: process.pid, fd, inode: fstatSync(fd).ino };
}

/** Undefined if this process cannot reach the maker's descriptors. */
export function openByKey({ pid, fd, inode }: FileKey): number | undefined {
  const path = `/proc/${Number(pid)}/fd/${Number(fd)}`;
  try {
    // In another pid namespace the path is a stranger's, and opening a device could have effects.
    const found = statSync(path);
    return found.isFile() && found.ino === inode ? openSync(path, 'r+') : undefined;
  } catch {
    return undefined;
  }
}
