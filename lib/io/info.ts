// A file's header, for one process on its own.
import { closeSync, constants, fstatSync, openSync, promises, readSync } from 'node:fs';
import { HawserError } from '../base/errors.js';
import { show } from '../comm/checks.js';
import { notRegular, storageError } from './errors.js';
import { HEAD_BYTES, type Header, parseHeader } from './npy.js';

/** Opening a pipe would otherwise wait for its writer. */
export const FOR_READING: number = constants.O_RDONLY | constants.O_NONBLOCK;

export function isPath(path: unknown): path is string {
  return typeof path === 'string' && path !== '' && !path.includes('\0');
}

export function checkPath(path: unknown): void {
  if (!isPath(path))
    throw new HawserError('HAWSER_INVALID_ARGUMENT', `arrayInfo: path must name a file, not ${show(path)}`);
}

function explained(path: string, thrown: unknown): unknown {
  const { errno } = thrown as NodeJS.ErrnoException;
  return errno === undefined ? thrown : storageError(`read ${path}`, errno);
}

export async function headerOf(path: string): Promise<Header> {
  let file;
  try {
    file = await promises.open(path, FOR_READING);
    const stats = await file.stat();
    if (!stats.isFile()) throw notRegular(path);
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(HEAD_BYTES), 0, HEAD_BYTES, 0);
    return parseHeader(path, buffer.subarray(0, bytesRead), stats.size);
  } catch (thrown) {
    throw explained(path, thrown);
  } finally {
    await file?.close();
  }
}

export function headerOfSync(path: string): Header {
  let fd;
  try {
    const stats = fstatSync((fd = openSync(path, FOR_READING)));
    if (!stats.isFile()) throw notRegular(path);
    const head = Buffer.allocUnsafe(HEAD_BYTES);
    return parseHeader(path, head.subarray(0, readSync(fd, head, 0, HEAD_BYTES, 0)), stats.size);
  } catch (thrown) {
    throw explained(path, thrown);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
