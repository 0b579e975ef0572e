import { HawserError, messageOf } from '../../lib/base/errors.js';
import type { SettingsTable, ValuesOf } from '../../lib/settings/setting.js';
import type { Btl, BtlModule } from '../btl.js';
import type { OneSidedBtl } from '../one-sided.js';
import { checkBtl, checkRails, checkReport } from './shapes.js';

/**
 * A loaded module as the built-in ones are used: it is given the values of its own settings, and what it hands back is checked.
 * Its rails are not wrapped, so a frame costs no more.
 */
export function checkedModule(module: BtlModule<SettingsTable>, own: ValuesOf<SettingsTable>): BtlModule {
  const { version, name, guarded } = module;
  return {
    ...{ version, name, guarded },
    open(context) {
      const settings = { ...context.settings, ...own };
      const btl = calling(name, 'open', () => module.open({ ...context, settings }));
      holding(name, () => checkBtl(btl, name));
      return checkedBtl(btl);
    },
    describe(settings) {
      const report = calling(name, 'describe', () => module.describe({ ...settings, ...own }));
      holding(name, () => checkReport(report));
      return report;
    },
  };
}

function checkedBtl(btl: OneSidedBtl): OneSidedBtl {
  const bound = <K extends 'start' | 'forget' | 'poll' | 'arm' | 'disarm' | 'close'>(key: K): Btl[K] =>
    btl[key].bind(btl) as Btl[K];
  return {
    ...{ name: btl.name, address: btl.address, shared: btl.shared },
    ...{ start: bound('start'), forget: bound('forget'), close: bound('close') },
    ...{ poll: bound('poll'), arm: bound('arm'), disarm: bound('disarm') },
    pathsTo: btl.pathsTo?.bind(btl),
    railsTo(peer) {
      const rails = btl.railsTo(peer);
      holding(btl.name, () => checkRails(rails, btl, peer));
      return rails;
    },
  };
}

function calling<T>(name: string, method: string, call: () => T): T {
  try {
    return call();
  } catch (cause) {
    if (cause instanceof HawserError) throw cause;
    const message = `transport ${name} failed in ${method}(): ${messageOf(cause)}`;
    throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message, { cause });
  }
}

function holding(name: string, check: () => void): void {
  try {
    check();
  } catch (error) {
    throw new HawserError(
      'HAWSER_INVALID_TRANSPORT',
      `transport ${name} breaks the BTL contract: ${messageOf(error)}`,
    );
  }
}
