// A file that is written under another name, and then takes its own in one step. It lies in a hidden folder beside its
// target, where the next writer finds what a killed job left without listing all the target's neighbours.
import { constants as fs } from 'node:fs';
import { constants as os } from 'node:os';
import { basename, dirname, isAbsolute } from 'node:path';
import { crc32c } from '../base/crc.js';
import { HawserError } from '../base/errors.js';
import type { Procedure } from '../coll/runner.js';
import { notRegular, storageError } from './errors.js';
import { type Files, Op } from './files.js';

export interface Draft {
  /** The file that it will be, past any symbolic links. */
  readonly target: string;
  readonly path: string;
  readonly inode: string;
}

const { EEXIST, EINVAL, ENOENT } = os.errno;
/** The kernel's limit. */
const MAX_LINKS = 40;
/** Leaves room for the folder's own marks, in a name's 255 bytes. */
const MAX_NAME_BYTES = 240;
const LEAST_ALLOCATED_BYTES = 2 ** 20;
const DRAFT = 'draft-';
const KEPT = 'kept-';

function folderOf(target: string): string {
  const name = Buffer.from(basename(target));
  return `${dirname(target)}/.${name.length > MAX_NAME_BYTES ? crc32c(0, name, 0, name.length) : name}.hawser`;
}

function* follow(files: Files, path: string): Procedure<string> {
  for (let links = 0; links < MAX_LINKS; links++) {
    const next = yield* files.text(Op.Readlink, path);
    if (next === undefined) return path;
    path = isAbsolute(next) ? next : `${dirname(path)}/${next}`;
  }
  throw storageError(`write ${path}`, -os.errno.ELOOP);
}

function* sweep(files: Files, folder: string, prefixes: readonly string[]): Procedure {
  for (const name of (yield* files.text(Op.List, folder))?.split('\0') ?? [])
    if (prefixes.some((prefix) => name.startsWith(prefix)))
      yield* files.attempt({ op: Op.Unlink, path: `${folder}/${name}` });
}

/**
 * A file with room for `bytes`, and the permissions of the one that it will replace.
 * @param replayable Whether the job may have kept earlier versions.
 */
export function* createDraft(
  files: Files,
  named: string,
  bytes: number,
  replayable: boolean,
): Procedure<Draft> {
  const action = `write ${named}`;
  const target = yield* follow(files, named);
  const former = yield* files.status({ path: target });
  if (former?.regular === false || target.endsWith('/')) throw notRegular(named);
  if (former !== undefined) yield* files.run(action, { op: Op.CheckWritable, path: target });
  const folder = folderOf(target);
  const made = yield* files.attempt({ op: Op.Mkdir, path: folder });
  if (made === -EEXIST) yield* sweep(files, folder, replayable ? [DRAFT] : [DRAFT, KEPT]);
  else if (made < 0) throw storageError(action, made);
  const path = `${folder}/${DRAFT}${process.pid}-${process.hrtime.bigint()}`;
  const fd = yield* files.attempt({ op: Op.Open, path, number: fs.O_WRONLY | fs.O_CREAT | fs.O_EXCL });
  if (fd < 0) {
    yield* discard(files, path);
    throw storageError(action, fd);
  }
  if (former !== undefined) yield* files.attempt({ op: Op.Chmod, fd, number: former.permissions | 0o600 });
  // Writers take turns at the file's lock, and hold it less long if they need not find room. They report any lack of it.
  if (bytes >= LEAST_ALLOCATED_BYTES) yield* files.attempt({ op: Op.Allocate, fd, number: bytes });
  const status = yield* files.status({ fd });
  yield* files.attempt({ op: Op.Close, fd });
  return { target, path, inode: status?.inode ?? '' };
}

export function* openDraft(files: Files, { target, path }: Draft): Procedure<number> {
  const fd = yield* files.attempt({ op: Op.Open, path, number: fs.O_WRONLY });
  if (fd >= 0) return fd;
  if (fd !== -ENOENT) throw storageError(`write ${target}`, fd);
  const causes = 'not all ranks share its file system, or another writer has begun on it';
  throw new HawserError('HAWSER_STORAGE', `cannot write ${target}, since its draft is not there: ${causes}`);
}

export function* discard(files: Files, path: string): Procedure {
  yield* files.attempt({ op: Op.Unlink, path });
  yield* files.attempt({ op: Op.Rmdir, path: dirname(path) });
}

/** It is safe to repeat. @param keep Whether a replay may need to read the file that this replaces. */
export function* commit(files: Files, { target, path, inode }: Draft, keep: boolean): Procedure {
  const former = keep ? yield* files.status({ path: target }) : undefined;
  if (former !== undefined && former.inode !== inode)
    yield* files.attempt({
      op: Op.Link,
      path: target,
      newPath: yield* keptPath(files, target, former.version),
    });
  const renamed = yield* files.attempt({ op: Op.Rename, path, newPath: target });
  if (renamed < 0 && (yield* files.status({ path: target }))?.inode !== inode) {
    yield* discard(files, path);
    if (renamed !== -ENOENT) throw storageError(`write ${target}`, renamed);
    throw new HawserError('HAWSER_STORAGE', `cannot write ${target}, since another writer has begun on it`);
  }
  yield* files.attempt({ op: Op.Rmdir, path: dirname(path) });
  // Some folders can be written but not opened, and some file systems cannot sync one.
  const fd = yield* files.attempt({ op: Op.Open, path: dirname(target), number: fs.O_RDONLY });
  if (fd < 0) return;
  const synced = yield* files.attempt({ op: Op.Sync, fd });
  yield* files.attempt({ op: Op.Close, fd });
  if (synced < 0 && synced !== -EINVAL) throw storageError(`sync the folder of the new ${target}`, synced);
}

/** Where `commit` keeps a version of a file. */
export function* keptPath(files: Files, path: string, version: string): Procedure<string> {
  return `${folderOf(yield* follow(files, path))}/${KEPT}${version}`;
}

export function* dropKept(files: Files, path: string): Procedure {
  const folder = folderOf(yield* follow(files, path));
  yield* sweep(files, folder, [KEPT]);
  yield* files.attempt({ op: Op.Rmdir, path: folder });
}
