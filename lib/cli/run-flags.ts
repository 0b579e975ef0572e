import { InvalidArgumentError, Option, type Command } from 'commander';
import { messageOf } from '../base/errors.js';
import { MAX_RANKS, parseHostList, type HostEntry } from '../launcher/plan/hosts.js';
import { type Mapping, parseMapping } from '../launcher/plan/mapping.js';
import { integer, seconds, type Setting } from '../settings/setting.js';
import { flagOf, settingsTable } from '../settings/table.js';

/** The flags of `hawser run`. Each setting is there too, as its text, under its key. */
export interface RunOptions {
  readonly np?: number;
  readonly ppn?: number;
  readonly host?: readonly HostEntry[];
  readonly hostfile?: string;
  readonly mapBy?: Mapping;
  readonly bindTo?: 'core' | 'none';
  readonly export?: readonly string[];
  readonly wdir?: string;
  readonly rsh?: string;
  readonly remoteHawser?: string;
  readonly hostTimeout?: number;
  readonly tagOutput?: boolean;
  readonly outputFilename?: string;
  readonly timeout?: number;
  readonly grace?: number;
  readonly maxRestarts?: number;
  readonly inspectRank?: number;
  readonly inspectPort?: number;
  readonly dryRun?: boolean;
  readonly [setting: string]: unknown;
}

/** Other spellings that mpirun takes. */
const ALIASES: Record<string, string | undefined> = {
  n: 'np',
  hosts: 'host',
  machinefile: 'hostfile',
  npernode: 'ppn',
  wd: 'wdir',
};
/** Node's timers reach no further. */
const MAX_SECONDS = Math.floor(2 ** 31 / 1000);

/** Gives a command every flag of `hawser run`. */
export function addRunOptions(command: Command): Command {
  const count = checked(integer(1, MAX_RANKS));
  command
    .optionsGroup('Placement:')
    .option('-n, --np <N>', 'number of ranks; default: the slots of the hosts, or the usable CPUs', count)
    .option('-N, --ppn <N>', 'ranks on each host', count)
    .option('-H, --host <LIST>', 'hosts and their slots, such as a,b:4', repeatable(parseHostList))
    .option('-f, --hostfile <FILE>', 'hosts, one a line, as "a slots=4" or "a:4"')
    .option(
      '--map-by <POLICY>',
      'slot fills each host in turn (default), node deals ranks round them, and ppr:N:node puts N on each; add :PE=N to pin each rank to N cores',
      checked(parseMapping),
    )
    .addOption(
      choice(
        '--bind-to',
        ['core', 'none'],
        "pin each rank to a core, or to its Slurm task's CPUs; default: none",
      ),
    )
    .option('--dry-run', 'print where each rank would run, and start nothing')
    .option('--oversubscribe', 'accepted; more ranks than slots are always allowed')
    .option('--allow-run-as-root', 'accepted; root is always allowed')
    .optionsGroup('Starting and ending:')
    .option('-x, --export <NAME[=VALUE]>', 'give the ranks a variable, on every host', repeatable(variable))
    .option('--wdir <DIR>', "the ranks' working directory; default: this one")
    .option('--rsh <COMMAND>', 'replaces ssh; called as COMMAND HOST REMOTE-COMMAND', checked(commandLine))
    .option(
      '--remote-hawser <COMMAND>',
      'how other hosts run hawser; default: the same paths as here',
      checked(commandLine),
    )
    .option(
      '--host-timeout <SECONDS>',
      'how long a host may be silent before it is given up',
      checked(duration),
    )
    .option('--timeout <SECONDS>', 'report what each rank is doing and end the job', checked(duration))
    .option(
      '--grace <SECONDS>',
      "how long ranks have to end after a signal; default: 5, or until a batch system's deadline",
      checked(duration),
    )
    .option('--max-restarts <N>', 'for each rank, under --recover; default: 10', checked(integer(0, 10 ** 6)))
    .optionsGroup('Debugging:')
    .option(
      '--inspect-rank <N>',
      'make this rank wait for a debugger, on its loopback',
      checked(integer(0, MAX_RANKS - 1)),
    )
    .option(
      '--inspect-port <PORT>',
      'for --inspect-rank; 0 is any that is free; default: 9229',
      checked(inspectPort),
    )
    .optionsGroup('Output:')
    .option('--tag-output', 'start each line with its rank and stream')
    .option('--output-filename <DIR>', "also write each rank's output to DIR/1/rank.N/")
    .optionsGroup('Settings, each also a HAWSER_ variable:');
  for (const [key, setting] of Object.entries(settingsTable)) command.addOption(optionFor(key, setting));
  const parseOptions = command.optionsGroup('Options:').parseOptions.bind(command);
  command.parseOptions = (args) => parseOptions(respell(command, args));
  return command;
}

export function optionFor(key: string, { argument, help, default: initial }: Setting<unknown>): Option {
  if (argument === undefined) return new Option(flagOf(key), help);
  return new Option(
    `${flagOf(key)} <${argument}>`,
    initial === undefined ? help : `${help}; default: ${initial}`,
  );
}

/** By any of its spellings. */
export function optionNamed({ options }: Command, flag: string): Option | undefined {
  const name = flag.replace(/^--?/, '');
  return (
    options.find(({ short }) => short === flag) ??
    options.find(({ long }) => long === `--${ALIASES[name] ?? name}`)
  );
}

/** mpirun takes a long flag after one dash, as in -np, which commander would read as -n p. */
function respell(command: Command, args: readonly string[]): string[] {
  const respelled = [...args];
  for (let index = 0; /^--?[^-]/.test(args[index] ?? ''); index++) {
    const [, name, value = ''] = /^--?([^=]*)(=.*)?$/s.exec(args[index])!;
    const short = command.options.find((option) => option.short === args[index]);
    const long = optionNamed(command, `--${name}`);
    if (short === undefined && long !== undefined) respelled[index] = long.long + value;
    if ((short ?? long)?.required && value === '') index++;
  }
  return respelled;
}

function choice(flag: string, choices: string[], help: string): Option {
  const parse = (text: string): string => {
    if (choices.includes(text)) return text;
    throw new Error(`expected ${choices.join(' or ')}`);
  };
  return new Option(`${flag} <${choices.join('|')}>`, help).argParser(checked(parse));
}

function duration(text: string): number {
  if (seconds(text) <= MAX_SECONDS) return seconds(text);
  throw new Error(`expected at most ${MAX_SECONDS} seconds`);
}

/** The ports that Node takes. */
function inspectPort(text: string): number {
  if (/^\d+$/.test(text) && (Number(text) === 0 || (Number(text) >= 1024 && Number(text) <= 65535)))
    return Number(text);
  throw new Error('expected 0, or a port from 1024 to 65535');
}

/** With no command before it, a host's name would be run as one. */
function commandLine(text: string): string {
  if (text.trim() !== '') return text.trim();
  throw new Error('expected a command');
}

function variable(text: string): string[] {
  if (/^[^=\s]+(=|$)/.test(text)) return [text];
  throw new Error('expected NAME or NAME=VALUE');
}

function repeatable<T>(parse: (text: string) => T[]): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, ...checked(parse)(text)];
}

export function checked<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}
