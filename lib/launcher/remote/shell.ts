import { spawn, type ChildProcess } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';
import { signalGroup, type Reaper } from '../agent/reaper.js';
import { HEARTBEAT_MS } from '../version.js';

export const KEPT_TEXT = 4096;
/** How long agents get to clean up. */
const FINISH_MS = 3000;

export interface ShellCommand {
  /** For messages. */
  readonly name: string;
  readonly words: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  /** It leaves the work to a child of its own, which reads descriptor 3. Node closes stdin when a command exits. */
  readonly forks?: boolean;
}

export interface ShellEvents {
  data(chunk: Buffer): void;
  /** Its stderr. Without this, all of that is noted. */
  errorData?(chunk: Buffer): void;
  /** `status` is a number or a signal's name. */
  ended(status: string): void;
  failed(reason: string): void;
}

/** The command, such as ssh or srun, behind which agents run. It has a session of its own, so that Ctrl-C does not reach it. */
export class RemoteShell {
  private readonly child: ChildProcess;
  private readonly input: Writable;
  private printed: string = '';
  private killed: boolean = false;
  private onKilled: () => void = () => {};

  constructor(
    { name, words: [program, ...args], env, forks }: ShellCommand,
    private readonly reaper: Reaper,
    events: ShellEvents,
  ) {
    const stdio = forks ? (['ignore', 'pipe', 'pipe', 'pipe'] as const) : (['pipe', 'pipe', 'pipe'] as const);
    this.child = spawn(program, args, { detached: true, env, stdio: [...stdio] });
    if (this.child.pid !== undefined) reaper.guard('shell', this.child.pid);
    this.input = this.child.stdio[forks ? 3 : 0] as Writable;
    this.input.on('error', () => {});
    this.child.stdout!.on('data', (chunk: Buffer) => events.data(chunk));
    if (events.errorData) this.child.stderr!.on('data', events.errorData);
    else this.child.stderr!.setEncoding('utf8').on('data', (text: string) => this.note(text));
    this.child.on('error', (error) => events.failed(`cannot run ${name}: ${error.message}`));
    this.child.on('exit', (code, signal) => {
      const end = (): void => events.ended(signal ?? `${code}`);
      // A background ssh master can hold the pipes open for good.
      const timer = forks ? undefined : setTimeout(end, HEARTBEAT_MS).unref();
      this.child.on('close', () => (clearTimeout(timer), end()));
    });
  }

  /** The last of what it has printed for people to read. */
  get complaints(): string {
    return this.printed.trim();
  }

  note(text: string): void {
    this.printed = (this.printed + text).slice(-KEPT_TEXT);
  }

  write(bytes: Buffer | string): void {
    if (!this.input.destroyed) this.input.write(bytes);
  }

  /** Waits a little for its owner to see it end, and call `kill`. */
  async awaitKill(): Promise<void> {
    if (this.killed) return;
    const timer = setTimeout(() => this.kill(), FINISH_MS);
    await new Promise<void>((resolve) => (this.onKilled = resolve));
    clearTimeout(timer);
  }

  /** An agent that still lives ends its ranks when it sees its stdin close. */
  kill(): void {
    if (this.killed) return;
    this.killed = true;
    this.onKilled();
    for (const stream of this.child.stdio) (stream as Readable | null)?.destroy();
    this.child.unref();
    if (this.child.pid === undefined) return;
    signalGroup(this.child.pid, 'SIGKILL');
    this.reaper.forget(this.child.pid);
  }
}
