import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { messageOf } from '../../lib/base/errors.js';

const PATH = /^(\.{1,2}|~)?\//;
const SCRIPT = /\.[cm]?[jt]s$/;

/** The file that an entry of `--btl` names. Paths start from the working directory. */
export function locate(entry: string): string {
  if (entry.startsWith('file:')) return fileAt(fileURLToPath(entry));
  // A shell expands a tilde only at the start of a word.
  if (PATH.test(entry)) return fileAt(resolve(entry.replace(/^~/, homedir)));
  if (SCRIPT.test(entry) && existsSync(entry)) return fileAt(resolve(entry));
  const file = packageBesideHawser(entry) ?? packageOfProject(entry);
  if (file !== undefined) return file;
  if (SCRIPT.test(entry)) return fileAt(resolve(entry));
  throw new Error(
    `there is no transport "${entry}"; choose from sm, tcp, verbs, or give a module's path or installed package`,
  );
}

/** An entry that means this file in any directory, whatever characters its path has. */
export function entryFor(file: string): string {
  return /^[^\s,]*$/.test(file) ? file : pathToFileURL(file).href.replaceAll(',', '%2C');
}

function fileAt(path: string): string {
  if (!existsSync(path)) throw new Error(`there is no file ${path}`);
  if (statSync(path).isDirectory()) throw new Error(`${path} is a folder; name the module's file`);
  return path;
}

/** Node resolves an import only from the module that asks. This finds what one project installed along with Hawser. */
function packageBesideHawser(name: string): string | undefined {
  try {
    return fileAt(fileURLToPath(import.meta.resolve(name)));
  } catch {
    return undefined;
  }
}

function packageOfProject(name: string): string | undefined {
  try {
    const file = createRequire(`${process.cwd()}/`).resolve(name);
    // One of Node's own modules resolves to its name.
    return file.startsWith('/') ? file : undefined;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'MODULE_NOT_FOUND') return undefined;
    throw new Error(`cannot find the package's file (${messageOf(cause)}); give its path`, { cause });
  }
}
