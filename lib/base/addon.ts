import { fileURLToPath } from 'node:url';
import bindings from 'bindings';
import { HawserError, messageOf } from './errors.js';

/** The folder that holds package.json. */
export const packageRoot: string = fileURLToPath(new URL('../../..', import.meta.url));

/** One module of the addon, as its file in csrc/binding names it. The caller declares its type. */
export function nativeModule<T>(name: string): T {
  try {
    return bindings({ bindings: 'hawser', module_root: packageRoot })[name] as T;
  } catch (cause) {
    const reason = messageOf(cause).split('\n')[0];
    throw new HawserError(
      'HAWSER_ADDON',
      `the native addon does not load (${reason}): run "npx hawser build"`,
      {
        cause,
      },
    );
  }
}
