import type { Command } from 'commander';
import type { Setting } from '../settings/setting.js';
import { flagOf, settingsTable, variableOf } from '../settings/table.js';
import { setModuleVariables } from './module-flags.js';

interface InfoOptions {
  readonly json?: boolean;
  readonly host?: string;
  readonly hostfile?: string;
  readonly rsh?: string;
  readonly remoteHawser?: string;
  readonly [setting: string]: unknown;
}

/** The settings that change which rails there are. The rest can be given as variables. */
const SETTING_FLAGS = ['btl', 'iface', 'portRange'] as const;

export function addInfoCommand(program: Command): void {
  const info = program
    .command('info')
    .description('show what this machine offers, and each problem with its cure')
    .option('--json', 'print JSON')
    .option('-H, --host <LIST>', 'examine these hosts, and test every rail between them', append)
    .option('-f, --hostfile <FILE>', 'as --host, from a file')
    .option('--rsh <COMMAND>', 'replaces ssh; called as COMMAND HOST REMOTE-COMMAND')
    .option('--remote-hawser <COMMAND>', 'how other hosts run hawser; default: the same paths as here')
    .action(showInfo);
  for (const key of SETTING_FLAGS) {
    const { argument, help }: Setting<unknown> = settingsTable[key];
    info.option(`${flagOf(key)} <${argument}>`, help);
  }
  program
    .command('info-rank', { hidden: true })
    .description('examine one host for "hawser info --host", which starts it')
    .action(async () => (await import('../info/rank.js')).examineAsRank());
}

function append(hosts: string, earlier?: string): string {
  return earlier === undefined ? hosts : `${earlier},${hosts}`;
}

async function showInfo(options: InfoOptions, command: Command): Promise<void> {
  setModuleVariables(command);
  for (const key of SETTING_FLAGS) {
    if (options[key] !== undefined) process.env[variableOf(key)] = String(options[key]);
  }
  const { formatCluster, formatHost } = await import('../info/format.js');
  const show = <T extends { readonly ok: boolean }>(report: T, format: (report: T) => string): void => {
    console.log(options.json ? JSON.stringify(report, undefined, 2) : format(report));
    process.exitCode = report.ok ? 0 : 1;
  };
  if (options.host === undefined && options.hostfile === undefined) {
    show(await (await import('../info/host.js')).examineHost(), formatHost);
  } else {
    show(await (await import('../info/cluster.js')).examineCluster(options), formatCluster);
  }
}
