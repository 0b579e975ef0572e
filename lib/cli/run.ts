import { resolve } from 'node:path';
import { Command } from 'commander';
import { loadModules } from '../../btl/modules/load.js';
import { HawserError } from '../base/errors.js';
import type { InspectOptions, Program } from '../launcher/options.js';
import type { SettingsTable } from '../settings/setting.js';
import { readTable, settingsTable, variableOf } from '../settings/table.js';
import { addModuleFlags } from './module-flags.js';
import { addRunOptions, type RunOptions } from './run-flags.js';

export { addRunOptions, type RunOptions };

const DEFAULT_MAX_RESTARTS = 10;
/** Where editors and browsers look. */
const DEFAULT_INSPECT_PORT = 9229;

/** A program's command line, with the flags that came before it. */
interface Part {
  readonly options: RunOptions;
  readonly command: readonly string[];
}

export function addRunCommand(program: Command): void {
  defineRun(program.command('run'))
    .description('start a job: a .js or .ts file runs under this Node, and anything else is a command')
    .usage('[options] PROGRAM [ARGS...] [: [options] PROGRAM [ARGS...]]...')
    .action(async (words: string[], options: RunOptions) => {
      process.exitCode = await runParts(await splitPrograms(options, words));
    });
}

/** Runs one program as `hawser run` would, and gives the job's exit status. */
export function runJob(options: RunOptions, command: readonly string[]): Promise<number> {
  return runParts([{ options, command }]);
}

function defineRun(command: Command): Command {
  return addRunOptions(command).argument('<PROGRAM...>').passThroughOptions();
}

async function splitPrograms(options: RunOptions, words: readonly string[], btl?: string): Promise<Part[]> {
  const colon = words.indexOf(':');
  if (colon < 0) return [{ options, command: words }];
  if (colon === 0) throw new HawserError('HAWSER_LAUNCH', 'a program is missing before ":"');
  const [next, rest] = [defineRun(new Command('hawser run')), words.slice(colon + 1)];
  btl = (options.btl as string | undefined) ?? btl;
  await addModuleFlags(next, rest, btl);
  next.parse(rest, { from: 'user' });
  return [{ options, command: words.slice(0, colon) }, ...(await splitPrograms(next.opts(), next.args, btl))];
}

async function runParts(parts: readonly Part[]): Promise<number> {
  const options: RunOptions = Object.assign({}, ...parts.map((part) => part.options));
  const { launch } = await import('../launcher/index.js');
  const modules = await loadModules(variablesOf(parts, settingsTable));
  const table = { ...settingsTable, ...modules.settings };
  const variables = {
    ...variablesOf(parts, table),
    ...(modules.absolute && { HAWSER_BTL: modules.absolute }),
  };
  readTable(modules.settings, variables);
  const job = {
    programs: parts.map((part) => programOf(part, table)),
    variables,
    hostfile: options.hostfile,
    ...(options.mapBy ?? { mapBy: 'slot' as const }),
    bindTo: options.bindTo,
    rsh: options.rsh,
    remoteHawser: options.remoteHawser,
    hostTimeoutSeconds: options.hostTimeout,
    tagOutput: options.tagOutput ?? false,
    outputDirectory: options.outputFilename,
    timeoutSeconds: options.timeout,
    graceSeconds: options.grace,
    maxRestarts: options.maxRestarts ?? DEFAULT_MAX_RESTARTS,
    inspect: inspectionOf(options),
  };
  return launch(job, options.dryRun ?? false);
}

function inspectionOf({ inspectRank, inspectPort }: RunOptions): InspectOptions | undefined {
  if (inspectRank !== undefined) return { rank: inspectRank, port: inspectPort ?? DEFAULT_INSPECT_PORT };
  if (inspectPort !== undefined)
    throw new HawserError('HAWSER_LAUNCH', '--inspect-port needs --inspect-rank');
  return undefined;
}

function programOf({ options, command }: Part, table: SettingsTable): Program {
  const directory = resolve(options.wdir ?? '');
  // The job's settings are the same for every program.
  const env = Object.fromEntries(exportsOf(options).filter(([name]) => !isSetting(name, table)));
  return { command, count: options.np, perHost: options.ppn, hosts: options.host, directory, env };
}

/** A flag beats -x, which beats the environment. */
function variablesOf(parts: readonly Part[], table: SettingsTable): Record<string, string> {
  const inherited = Object.entries(process.env).filter(([name]) => name.startsWith('HAWSER_'));
  const exported = parts
    .flatMap(({ options }) => exportsOf(options))
    .filter(([name]) => isSetting(name, table));
  const flags = parts.flatMap(({ options }) =>
    Object.keys(table)
      .filter((key) => options[key] !== undefined)
      .map((key) => [variableOf(key), options[key] === true ? '1' : String(options[key])]),
  );
  return Object.fromEntries([...inherited, ...exported, ...flags]);
}

function isSetting(name: string, table: SettingsTable): boolean {
  return Object.keys(table).some((key) => variableOf(key) === name);
}

function exportsOf(options: RunOptions): [name: string, value: string][] {
  return (options.export ?? []).flatMap((text): [string, string][] => {
    const [, name, value = process.env[name]] = /^([^=]+)(?:=(.*))?$/s.exec(text)!;
    return value === undefined ? [] : [[name, value]];
  });
}
