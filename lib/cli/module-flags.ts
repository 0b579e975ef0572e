// The flags of the modules that `--btl` names. A command has to know them before it can read its line.
import type { Command, Option } from 'commander';
import { loadModules } from '../../btl/modules/load.js';
import { HawserError } from '../base/errors.js';
import type { SettingsTable } from '../settings/setting.js';
import { flagOf, variableOf } from '../settings/table.js';
import { optionFor, optionNamed } from './run-flags.js';

const HEADING = 'Settings of modules, each also a HAWSER_ variable:';
const SCRIPT = /\.[cm]?[jt]s$/;

/** `btl` holds if `args` name no transports. */
export async function addModuleFlags(
  command: Command,
  args: readonly string[],
  btl: string | undefined = process.env.HAWSER_BTL,
): Promise<void> {
  if (optionNamed(command, '--btl') === undefined) return;
  const found = scan(command, args);
  const { settings } = await loadModules({ HAWSER_BTL: found.btl ?? btl }).catch((error) => {
    // A line that can be read without the module leaves the command to report this in its own way.
    if (found.unknown) throw error;
    return { settings: {} as SettingsTable };
  });
  for (const [key, setting] of Object.entries(settings)) {
    if (optionNamed(command, flagOf(key)) !== undefined) {
      const problem = `a module's setting ${flagOf(key)} is a flag of "hawser ${command.name()}"`;
      throw new HawserError('HAWSER_INVALID_TRANSPORT', `bad --btl (HAWSER_BTL): ${problem}`);
    }
    command.addOption(optionFor(key, setting).helpGroup(HEADING));
  }
}

export function isModuleFlag(option: Option): boolean {
  return option.helpGroupHeading === HEADING;
}

/** For a command that opens transports in its own process. */
export function setModuleVariables(command: Command): void {
  for (const key of command.options.filter(isModuleFlag).map((option) => option.attributeName())) {
    const value = command.getOptionValue(key);
    if (value !== undefined) process.env[variableOf(key)] = value === true ? '1' : value;
  }
}

/** What follows a program is its own. A word after an unknown flag is taken for that flag's value, unless it is a script. */
function scan(command: Command, args: readonly string[]): { btl?: string; unknown: boolean } {
  const hasProgram = command.registeredArguments.some(({ variadic }) => variadic);
  let btl: string | undefined;
  let exported: string | undefined;
  let unknown = false;
  let guessed = false;
  for (let index = 0; index < args.length && args[index] !== '--'; index++) {
    if (!args[index].startsWith('-')) {
      if (hasProgram) break;
      continue;
    }
    const [, flag, attached] = /^([^=]*)(?:=(.*))?$/s.exec(args[index])!;
    const option = optionNamed(command, flag);
    if (option === undefined) {
      unknown ||= !/^(-h|--help)$/.test(flag);
      const next = args[index + 1] ?? '-';
      if (attached !== undefined || next.startsWith('-') || SCRIPT.test(next)) continue;
      guessed = hasProgram;
      index++;
    } else if (option.required) {
      const value = attached ?? args[++index];
      if (option.long === '--btl' && !(guessed && btl !== undefined)) btl = value;
      if (option.long === '--export') exported = /^HAWSER_BTL=(.*)$/s.exec(value)?.[1] ?? exported;
    }
  }
  return { btl: btl ?? exported, unknown };
}
