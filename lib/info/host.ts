// Examines this machine. It has to work where a job would not, so what needs the addon is imported late.
import type { BtlModule, BtlReport } from '../../btl/btl.js';
import { loadModules } from '../../btl/modules/load.js';
import { HawserError, messageOf } from '../base/errors.js';
import { nativePmix } from '../bootstrap/pmi-native.js';
import { version } from '../launcher/version.js';
import type { SettingsTable } from '../settings/setting.js';
import {
  flagOf,
  readSettings,
  readTable,
  type Settings,
  settingsTable,
  variableOf,
  type Variables,
} from '../settings/table.js';
import { describeMachine, findLaunchers } from './machine.js';
import type { HostReport, Problem, SettingReport } from './report.js';

/** Variables that are not settings: what launchers tell ranks, and the test suite's own. */
const OTHER_VARIABLES = /^HAWSER_(RANK|SIZE|LOCAL_RANK|LINK.*|TAKEN_TASK|TEST_.*)$/;
/** A rank takes a few descriptors for each peer that it talks to. */
const AMPLE_OPEN_FILES = 4096;

class Findings {
  ok: boolean = true;
  readonly problems: Problem[] = [];

  note(problem: string, cure: string): void {
    this.problems.push({ problem, cure });
  }

  fatal(problem: string, cure: string): void {
    this.ok = false;
    this.note(problem, cure);
  }

  /** For messages that end in their cure, after a colon. */
  add(message: string, fatal: boolean): void {
    const [, problem = message, cure = ''] = /^(.*): (.*)$/s.exec(message) ?? [];
    this.ok &&= !fatal;
    this.note(problem, cure);
  }
}

export async function examineHost(): Promise<HostReport> {
  const findings = new Findings();
  const machine = describeMachine();
  const launchers = findLaunchers();
  const { settings, good } = await examineSettings(findings);
  let native: Pick<HostReport, 'crc' | 'pmix' | 'transports'> = { crc: null, pmix: null, transports: [] };
  try {
    native = await examineAddon(good, Object.keys(launchers), findings);
  } catch (error) {
    if (!(error instanceof HawserError && error.code === 'HAWSER_ADDON')) throw error;
    findings.add(error.message, true);
  }
  if (machine.openFiles !== null && machine.openFiles < AMPLE_OPEN_FILES) {
    findings.note(
      `the hard limit of ${machine.openFiles} open files bounds how many peers a rank can talk to`,
      'raise nofile in /etc/security/limits.conf',
    );
  }
  const { ok, problems } = findings;
  return { ok, hawser: version, machine, ...native, launchers, settings, problems };
}

/** A bad setting is a problem, and the rest of the examination goes on with its default. */
async function examineSettings(findings: Findings): Promise<{ settings: SettingReport[]; good: Variables }> {
  const good: Record<string, string | undefined> = {};
  const ofModules = await examineModules(findings);
  const table: SettingsTable = { ...settingsTable, ...ofModules };
  const settings = Object.entries(table).map(([key, setting]) => {
    const variable = variableOf(key);
    const text = process.env[variable]?.trim() || undefined;
    try {
      // Modules that do not load have been reported, and are left out.
      if (key !== 'btl' || ofModules !== undefined) {
        readTable({ [key]: setting }, { [variable]: text });
        good[variable] = text;
      }
    } catch (error) {
      findings.fatal(messageOf(error), `correct ${variable}, or unset it`);
    }
    return { flag: flagOf(key), variable, value: text ?? setting.default ?? null, set: text !== undefined };
  });
  for (const name of Object.keys(process.env)) {
    if (!name.startsWith('HAWSER_') || OTHER_VARIABLES.test(name)) continue;
    if (settings.some(({ variable }) => variable === name)) continue;
    findings.note(
      `${name} is not a setting, so Hawser ignores it`,
      'check its spelling against the settings',
    );
  }
  return { settings, good };
}

/** The settings of the modules that `--btl` names, if they load. */
async function examineModules(findings: Findings): Promise<SettingsTable | undefined> {
  try {
    return (await loadModules(process.env)).settings;
  } catch (error) {
    findings.fatal(messageOf(error), `correct ${variableOf('btl')}, or unset it`);
    return undefined;
  }
}

function describe(module: BtlModule, settings: Settings): BtlReport {
  try {
    return module.describe(settings);
  } catch (error) {
    if (!(error instanceof HawserError)) throw error;
    return { unusable: error.message, devices: [], problems: [] };
  }
}

async function examineAddon(
  variables: Variables,
  launchers: readonly string[],
  findings: Findings,
): Promise<Pick<HostReport, 'crc' | 'pmix' | 'transports'>> {
  const noPmix = nativePmix().whyUnavailable();
  const crc = (await import('../base/crc.js')).crcImplementation();
  const { builtInTransports, loadTransports, transportsNamed } = await import('../runtime/transports.js');
  await loadTransports(variables);
  const settings = readSettings(variables);
  const demanded = transportsNamed(settings.btl ?? []);
  const modules = [...new Set([...builtInTransports, ...demanded])];
  const transports = modules.map((module) => ({ name: module.name, ...describe(module, settings) }));

  for (const { name, unusable, problems } of transports) {
    findings.problems.push(
      ...problems.map(({ problem, cure }) => ({ problem: `${name}: ${problem}`, cure })),
    );
    if (unusable !== undefined && demanded.some((module) => module.name === name)) {
      findings.fatal(
        `--btl demands ${name}, which is unusable`,
        `see why under Transports, or leave ${name} out`,
      );
    }
  }
  if (crc === 'CPU instruction') {
    findings.note(`ISA-L is absent, so network checksums use the slower ${crc}`, 'install libisal2');
  }
  if (noPmix !== undefined && launchers.some((name) => name !== 'ssh')) {
    findings.add(`Open MPI's mpirun and srun --mpi=pmix cannot start a job, because ${noPmix}`, false);
  }
  return { crc, pmix: noPmix === undefined, transports };
}
