// Loads the modules that `--btl` names. It needs no addon, since the command reads their settings.
import { realpathSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { type ErrorCode, HawserError, messageOf } from '../../lib/base/errors.js';
import { packagePath } from '../../lib/base/package.js';
import { BUILT_IN_TRANSPORTS } from '../../lib/settings/protocol.js';
import type { SettingsTable } from '../../lib/settings/setting.js';
import { flagOf, readTable, settingsTable, type Variables } from '../../lib/settings/table.js';
import type { BtlModule } from '../btl.js';
import { entryFor, locate } from './locate.js';
import { checkModule } from './shapes.js';

export interface LoadedModule {
  readonly file: string;
  readonly module: BtlModule<SettingsTable>;
}

/** What `--btl` comes to. */
export interface Choice {
  /** By their entries in the list. Two entries for one file have the same object. */
  readonly modules: ReadonlyMap<string, LoadedModule>;
  /** The settings of those modules. */
  readonly settings: SettingsTable;
  /** The list for processes in other directories. Undefined if it has no module. */
  readonly absolute: string | undefined;
}

export async function loadModules(env: Variables): Promise<Choice> {
  const { btl: entries = [] } = readTable({ btl: settingsTable.btl }, env);
  const modules = new Map<string, LoadedModule>();
  for (const entry of entries) {
    if (!BUILT_IN_TRANSPORTS.includes(entry)) modules.set(entry, await load(entry, [...modules.values()]));
  }
  const absolute = entries.map((entry) => (modules.has(entry) ? entryFor(modules.get(entry)!.file) : entry));
  return {
    modules,
    settings: Object.assign({}, ...[...modules.values()].map(({ module }) => module.settings)),
    absolute: modules.size > 0 ? absolute.join(',') : undefined,
  };
}

async function load(entry: string, earlier: readonly LoadedModule[]): Promise<LoadedModule> {
  let code: ErrorCode = 'HAWSER_INVALID_SETTING';
  try {
    const file = locate(entry);
    const same = earlier.find((other) => realpathSync(other.file) === realpathSync(file));
    if (same !== undefined) return same;
    code = 'HAWSER_INVALID_TRANSPORT';
    const module = await defaultExportOf(file);
    checkModule(module);
    checkNames(module, earlier);
    return { file, module };
  } catch (cause) {
    if (cause instanceof HawserError && cause.code === 'HAWSER_ADDON') throw cause;
    throw new HawserError(code, `bad --btl (HAWSER_BTL) "${entry}": ${messageOf(cause)}`, { cause });
  }
}

async function defaultExportOf(file: string): Promise<BtlModule<SettingsTable>> {
  if (/\.[cm]?ts$/.test(file)) await import(pathToFileURL(packagePath('dist/lib/register/index.js')).href);
  try {
    const { default: exported } = await import(pathToFileURL(file).href);
    // As a compiler to CommonJS leaves it.
    return exported?.__esModule ? exported.default : exported;
  } catch (cause) {
    if (cause instanceof HawserError) throw cause;
    throw new Error(`${file} does not load (${String(cause)})`, { cause });
  }
}

function checkNames(
  { name, settings = {} }: BtlModule<SettingsTable>,
  earlier: readonly LoadedModule[],
): void {
  if (BUILT_IN_TRANSPORTS.includes(name))
    throw new Error(`its name, ${name}, is that of a built-in transport`);
  const twin = earlier.find(({ module }) => module.name === name);
  if (twin !== undefined) throw new Error(`its name, ${name}, is also that of ${twin.file}`);
  const taken = Object.keys(settings).find((key) => key in settingsTable);
  if (taken !== undefined) throw new Error(`its setting ${flagOf(taken)} is one of Hawser's own`);
}
