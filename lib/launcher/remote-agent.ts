import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { existsSync } from 'node:fs';
import { COMMAND_FILE } from '../base/package.js';
import { messageOf } from '../base/errors.js';
import { encodeFrame, FrameDecoder } from '../bootstrap/link-frames.js';
import { signalGroup, type Reaper } from './agent/reaper.js';
import type { AgentHandle, FromAgent, Report, ToAgent } from './messages.js';
import type { JobOptions } from './options.js';
import type { Host } from './plan/placement.js';
import { GREETING, HEARTBEAT_MS, version } from './version.js';

// There is no terminal to ask on, since Ctrl-C must reach the launcher alone.
const SSH = 'ssh -x -T -o BatchMode=yes -o ConnectTimeout=10';
const DEFAULT_START_SECONDS = 30;
const FINISH_MS = 3000;
const KEPT_TEXT = 4096;
const LOGIN_ADVICE =
  'a login script that waits for input or starts another shell, as "read" and "exec bash" do, ' +
  'keeps the agent from starting, and must leave that to interactive logins';

export interface RemoteContext {
  readonly options: JobOptions;
  readonly reaper: Reaper;
  readonly silenceSeconds: number;
  readonly report: Report;
  /** Nothing is reported after this. The reason completes a sentence about the host. */
  lost(reason: string): void;
}

/** An agent on another host, behind ssh or srun. */
export class RemoteAgent implements AgentHandle {
  greeted: boolean = false;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly decoder: FrameDecoder<FromAgent> = new FrameDecoder();
  private readonly watchdog: NodeJS.Timeout;
  private readonly closed: Promise<void>;
  private onClosed: () => void = () => {};
  private state: 'open' | 'finishing' | 'closed' = 'open';
  /** Until the agent greets, whatever reads its stdin may be a shell, which would run the job's text. */
  private readonly unsent: Buffer[] = [];
  private banner: string = '';
  private complaints: string = '';
  private silentTicks: number = 0;

  constructor(
    host: Host,
    private readonly context: RemoteContext,
  ) {
    const [program, ...args] = agentCommand(host, context.options);
    const shell = host.route === 'srun' ? 'srun' : (context.options.rsh ?? 'ssh');
    // With this set, srun would put a label before each line of the agent's stream.
    const env = { ...process.env, SLURM_LABELIO: undefined };
    this.closed = new Promise((resolve) => (this.onClosed = resolve));
    this.child = spawn(program, args, { detached: true, env });
    if (this.child.pid !== undefined) context.reaper.guard('shell', this.child.pid);
    this.child.stdin.on('error', () => {});
    this.child.stdout.on('data', (chunk: Buffer) => this.receive(chunk));
    this.child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.complaints = (this.complaints + text).slice(-KEPT_TEXT);
    });
    this.child.on('error', (error) => this.close(`cannot run ${shell}: ${error.message}`));
    this.child.on('exit', (code, signal) => {
      const close = (): void => {
        const cause =
          code === 0 && !this.greeted
            ? ', but no agent started: a login script may have ended the shell'
            : '';
        this.close(`${shell} ended with ${signal ?? `status ${code}`}${cause}`);
      };
      // A background ssh master can hold the pipes open for good.
      const timer = setTimeout(close, HEARTBEAT_MS).unref();
      this.child.on('close', () => (clearTimeout(timer), close()));
    });
    // Counting ticks, not time, means that a launcher that was itself stopped blames no host.
    this.watchdog = setInterval(() => this.tick(), HEARTBEAT_MS);
  }

  send(message: ToAgent, data?: Buffer): void {
    if (this.state !== 'open') return;
    if (this.greeted) this.child.stdin.write(encodeFrame(message, data));
    else this.unsent.push(encodeFrame(message, data));
  }

  async finish(endedWell: boolean): Promise<void> {
    if (this.state === 'closed') return;
    this.send({ type: 'finish', endedWell });
    this.state = 'finishing';
    if (!this.greeted) return this.close('');
    const timer = setTimeout(() => this.close(''), FINISH_MS);
    await this.closed;
    clearTimeout(timer);
  }

  /** Gives the host up. An agent that still lives ends its ranks when it sees its stdin close. */
  close(reason: string): void {
    if (this.state === 'closed') return;
    const unexpected = this.state === 'open';
    this.state = 'closed';
    clearInterval(this.watchdog);
    for (const stream of [this.child.stdin, this.child.stdout, this.child.stderr]) stream.destroy();
    this.child.unref();
    if (this.child.pid !== undefined) {
      signalGroup(this.child.pid, 'SIGKILL');
      this.context.reaper.forget(this.child.pid);
    }
    this.onClosed();
    const printed = [this.complaints.trim(), Buffer.from(this.banner, 'latin1').toString().trim()];
    const details = printed.join('\n').trim().replace(/^/gm, '  ').trimEnd();
    if (unexpected) this.context.lost(details === '' ? reason : `${reason}\n${details}`);
  }

  private tick(): void {
    const { options, silenceSeconds } = this.context;
    const limit = this.greeted ? silenceSeconds : (options.hostTimeoutSeconds ?? DEFAULT_START_SECONDS);
    if (++this.silentTicks * HEARTBEAT_MS > limit * 1000 + HEARTBEAT_MS) {
      this.close(`no answer for ${limit} s (--host-timeout)${this.greeted ? '' : `; ${LOGIN_ADVICE}`}`);
    }
  }

  private receive(chunk: Buffer): void {
    this.decoder.push(this.greeted ? chunk : this.readGreeting(chunk));
    if (this.greeted) this.silentTicks = 0;
    while (this.state === 'open') {
      let frame;
      try {
        frame = this.decoder.next();
      } catch (error) {
        this.close(`something else writes to the agent's stdout (${messageOf(error)})`);
      }
      if (frame === undefined) return;
      this.context.report(frame.message, frame.data);
    }
  }

  /** Gives the bytes after the greeting. */
  private readGreeting(chunk: Buffer): Buffer {
    const text = this.banner + chunk.toString('latin1');
    const match = new RegExp(`^${GREETING}(.*)\\r?\\n`, 'm').exec(text);
    this.banner = text.slice(-KEPT_TEXT);
    if (match === null) return Buffer.alloc(0);
    this.banner = '';
    this.greeted = match[1] === version;
    if (this.greeted) for (const frame of this.unsent.splice(0)) this.child.stdin.write(frame);
    else this.close(`it has Hawser ${match[1]}, and this host has ${version}`);
    return Buffer.from(text.slice(match.index + match[0].length), 'latin1');
  }
}

/** Nothing of the job's is on this command line: it all goes over the agent's stdin. */
function agentCommand({ name, route }: Host, { rsh, remoteHawser }: JobOptions): string[] {
  const hawser =
    remoteHawser === undefined
      ? `${quote(process.execPath)} ${quote(COMMAND_FILE)}`
      : asCommand(remoteHawser);
  const remote = `${hawser} agent`;
  if (route === 'srun') {
    const oneTask = ['--nodes=1', '--ntasks=1', '--ntasks-per-node=1', `--nodelist=${name}`];
    const wholeNode = ['--whole', '--overlap', '--cpu-bind=none', '--mpi=none', '--export=ALL'];
    return ['srun', ...oneTask, ...wholeNode, '--job-name=hawser', '/bin/sh', '-c', `exec ${remote}`];
  }
  const shell = rsh === undefined ? SSH : asCommand(rsh);
  return ['/bin/sh', '-c', `${shell} "$@"`, 'sh', name, remote];
}

/** The path of a file is one word, whatever is in it. Anything else is a command line, for a shell to read. */
export function asCommand(text: string): string {
  return text.includes('/') && existsSync(text) ? quote(text) : text;
}

/** Makes text one word for a shell. */
export function quote(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
