import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { packagePath } from '../../base/package.js';
import { launchNative } from '../../bootstrap/link-native.js';
import { SIGNAL_GUARD } from '../../bootstrap/link-signal-guard.js';
import type { RankSpec } from '../messages.js';

const BLOCKING_OUTPUT = packagePath('dist/lib/bootstrap/link-stdio.cjs');
const TYPESCRIPT_LOADER = pathToFileURL(packagePath('dist/lib/register/index.js')).href;
const SCRIPT = /\.[cm]?[jt]s$/;

/** What would keep a rank from starting, where spawn would give a worse message or none. */
export function obstacleTo({ command: [program], directory, env }: RankSpec): string | undefined {
  if (!existsSync(directory))
    return `the working directory ${directory} does not exist; choose one with --wdir`;
  if (SCRIPT.test(program) || program.includes('/')) {
    const file = resolve(directory, program);
    return existsSync(file) ? undefined : `there is no file ${file}`;
  }
  // With a folder in PATH that this user cannot read, spawn would say "permission denied".
  const path = (env.PATH ?? process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const found = path.some((folder) => existsSync(resolve(directory, folder, program)));
  return found ? undefined : `cannot run ${program}: command not found`;
}

/** Starts a rank in a session of its own, so that it gets signals only from the launcher and its children get them too. */
export function spawnRank(spec: RankSpec, stdio: StdioOptions, bindToCore: boolean): ChildProcess {
  const [program, ...args] = commandLine(spec);
  const env = { ...process.env, PWD: spec.directory, ...spec.env };
  const start = (): ChildProcess => spawn(program, args, { cwd: spec.directory, env, stdio, detached: true });
  if (!bindToCore) return start();

  const allowed = launchNative.getAffinity();
  const cores = coresOf(allowed);
  launchNative.setAffinity(cores[spec.localRank % cores.length]);
  try {
    return start();
  } finally {
    launchNative.setAffinity(allowed);
  }
}

function commandLine({ command, directory }: RankSpec): readonly string[] {
  const [program, ...args] = command;
  if (!SCRIPT.test(program)) return command;
  const loader = program.endsWith('ts') ? ['--import', TYPESCRIPT_LOADER] : [];
  const preloads = ['--require', SIGNAL_GUARD, '--require', BLOCKING_OUTPUT];
  return [process.execPath, ...preloads, ...loader, resolve(directory, program), ...args];
}

/** Groups hardware threads by the core that they share. */
function coresOf(cpus: readonly number[]): number[][] {
  const cores = new Map<string, number[]>();
  for (const cpu of cpus) {
    const file = `/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`;
    const core = existsSync(file) ? readFileSync(file, 'utf8') : String(cpu);
    cores.set(core, [...(cores.get(core) ?? []), cpu]);
  }
  return [...cores.values()];
}
