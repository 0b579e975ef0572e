import { HawserError, messageOf } from '../base/errors.js';
import { debugSettings } from './debug.js';
import { faultSettings } from './faults.js';
import { networkSettings } from './network.js';
import { protocolSettings } from './protocol.js';
import { recoverySettings } from './recovery.js';
import type { SettingsTable, ValuesOf } from './setting.js';
import { smSettings } from './sm.js';
import { verbsSettings } from './verbs.js';

/** Every setting of a rank. Flags, variables, validation, `hawser info` and the docs all read this. */
export const settingsTable = {
  ...protocolSettings,
  ...smSettings,
  ...networkSettings,
  ...verbsSettings,
  ...faultSettings,
  ...recoverySettings,
  ...debugSettings,
} satisfies SettingsTable;

export type SettingKey = keyof typeof settingsTable;
export type Settings = ValuesOf<typeof settingsTable>;
export type Variables = Readonly<Record<string, string | undefined>>;

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

export function variableOf(key: string): string {
  return `HAWSER_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

export function readSettings(env: Variables): Settings {
  return readTable(settingsTable, env);
}

/** An empty variable counts as unset. */
export function readTable<Table extends SettingsTable>(table: Table, env: Variables): ValuesOf<Table> {
  const entries = Object.entries(table).map(([key, setting]) => {
    const text = env[variableOf(key)]?.trim() || setting.default;
    try {
      return [key, text === undefined ? undefined : setting.parse(text)];
    } catch (error) {
      const message = `bad ${flagOf(key)} (${variableOf(key)}) "${text}": ${messageOf(error)}`;
      throw new HawserError('HAWSER_INVALID_SETTING', message);
    }
  });
  return Object.fromEntries(entries) as ValuesOf<Table>;
}
