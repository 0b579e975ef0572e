import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, delimiter, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { packagePath } from '../../base/package.js';
import { launchNative } from '../../bootstrap/link-native.js';
import { SIGNAL_GUARD } from '../../bootstrap/link-signal-guard.js';
import type { Binding, RankSpec } from '../messages.js';

const BLOCKING_OUTPUT = packagePath('dist/lib/bootstrap/link-stdio.cjs');
const EXEC = packagePath('build/Release/hawser-exec');
const HIDE_FLAGS = packagePath('dist/lib/launcher/agent/hide-flags.cjs');
const TYPESCRIPT_LOADER = pathToFileURL(packagePath('dist/lib/register/index.js')).href;
const NODE_V8_THREADS = 4;
const SCRIPT = /\.[cm]?[jt]s$/;

/** What would keep a rank from starting, with a shell's status for it. Exec would say so once for each rank, and less well. */
export function obstacleTo({
  command: [program],
  directory,
  env,
}: RankSpec): [reason: string, status: number] | undefined {
  if (!existsSync(directory))
    return [`the working directory ${directory} does not exist; choose one with --wdir`, 127];
  const script = SCRIPT.test(program);
  const named = script || program.includes('/');
  const folders = named ? [''] : (env.PATH ?? process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const files = folders.map((folder) => resolve(directory, folder, program));
  if (!files.some(existsSync))
    return [named ? `there is no file ${files[0]}` : `cannot run ${program}: command not found`, 127];
  return script || files.filter(existsSync).some(isExecutable)
    ? undefined
    : [`cannot run ${program}: permission denied`, 126];
}

function isExecutable(file: string): boolean {
  const stats = statSync(file);
  return stats.isFile() && (stats.mode & 0o111) !== 0;
}

/** Starts a rank in a process group of its own, so that it gets signals only from the launcher and its children get them too. */
export function spawnRank(spec: RankSpec, stdio: StdioOptions): ChildProcess {
  const env = { ...process.env, PWD: spec.directory, ...spec.env };
  const start = (): ChildProcess => spawn(EXEC, commandLine(spec), { cwd: spec.directory, env, stdio });
  if (spec.binding === undefined) return start();

  const allowed = launchNative.getAffinity();
  launchNative.setAffinity(cpusFor(spec.localRank, spec.binding, coresOf(allowed)));
  try {
    return start();
  } finally {
    launchNative.setAffinity(allowed);
  }
}

/** Whether the launcher can give it Node's flags. */
export function runsUnderNode(program: string): boolean {
  return SCRIPT.test(program) || /^node(js)?[\d.]*$/.test(basename(program));
}

function commandLine(spec: RankSpec): readonly string[] {
  const { command, directory, inspectPort } = spec;
  const [program, ...args] = command;
  const inspect = inspectPort === undefined ? [] : [`--inspect-brk=127.0.0.1:${inspectPort}`];
  if (!SCRIPT.test(program)) return inspect.length === 0 ? command : [program, ...guarded(inspect), ...args];
  const loader = program.endsWith('ts') ? ['--import', TYPESCRIPT_LOADER] : [];
  return [
    process.execPath,
    ...guarded([...threadFlags(spec), ...inspect]),
    ...['--require', BLOCKING_OUTPUT],
    ...loader,
    resolve(directory, program),
    ...args,
  ];
}

/** The signal guard closes a debugger's port unless it sees the flag, so the flags are hidden only after it. */
function guarded(flags: readonly string[]): string[] {
  return [...flags, '--require', SIGNAL_GUARD, ...(flags.length === 0 ? [] : ['--require', HIDE_FLAGS])];
}

/** Node's four compiler and collector threads for each rank would crowd the ranks off their CPUs while a job warms up. */
function threadFlags({ localSize, env }: RankSpec): string[] {
  const share = Math.max(1, Math.floor(availableParallelism() / localSize));
  const chosen = /--v8[-_]pool[-_]size/.test(env.NODE_OPTIONS ?? process.env.NODE_OPTIONS ?? '');
  return chosen || share >= NODE_V8_THREADS ? [] : [`--v8-pool-size=${share}`];
}

/** A host's ranks take whole cores in turn, and begin again when those run out. */
export function cpusFor(localRank: number, { count, unit }: Binding, cores: readonly number[][]): number[] {
  const share = Math.min(cores.length, unit === 'core' ? count : Math.ceil(count / cores[0].length));
  return Array.from(
    { length: share },
    (_, index) => cores[(localRank * share + index) % cores.length],
  ).flat();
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
