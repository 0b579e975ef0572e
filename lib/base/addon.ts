import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { HawserError, messageOf } from './errors.js';

// Importing a CommonJS package would start Node's lexer for it, which costs each rank 6 ms.
const bindings = createRequire(import.meta.url)('bindings') as typeof import('bindings');

/** The folder that holds package.json. */
export const packageRoot: string = fileURLToPath(new URL('../../..', import.meta.url));

/** One module of the addon, as its file in csrc/binding names it. The caller declares its type. */
export function nativeModule<T>(name: string): T {
  try {
    return bindings({ bindings: 'hawser', module_root: packageRoot })[name] as T;
  } catch (cause) {
    const reason = messageOf(cause).split('\n')[0];
    const message = `the native addon does not load (${reason}): run "npx hawser build"`;
    throw new HawserError('HAWSER_ADDON', message, { cause });
  }
}
