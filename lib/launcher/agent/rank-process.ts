import type { ChildProcess } from 'node:child_process';
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { encodeFrame } from '../../bootstrap/link-frames.js';
import { LINK_VARIABLE, type FromRank, type Welcome } from '../../bootstrap/link-messages.js';
import { launchNative } from '../../bootstrap/link-native.js';
import type { RankExit, RankSpec, Report, Stream } from '../messages.js';
import { InputPipe } from './input-pipe.js';
import { explainLimit } from './limits.js';
import type { LinkConnection, LinkServer } from './link-server.js';
import { Notice } from './notice.js';
import { Reader } from './reader.js';
import { signalGroup, signalProcess, type Reaper } from './reaper.js';
import { spawnRank } from './spawn-rank.js';

/** How long a rank's children may keep its pipes open after it has ended well, as a filter on its output does. */
const LINGER_MS = 1000;
/** How long killed processes get to let go of the rank's pipes and link. */
const DYING_MS = 250;
/** How long a restart waits for the old process to die, since it could still write to the rank's files. */
const FENCE_MS = 10_000;

/** The signals that a rank may live through, to save its work, when its wrapper does not. */
const SURVIVABLE: readonly (NodeJS.Signals | null)[] = ['SIGTERM', 'SIGUSR1', 'SIGINT', 'SIGHUP'];

/** What is known of a rank's welcome when it starts. */
export type Greeting = Omit<Welcome, 'stopRequested'>;

export interface RankContext {
  readonly links: LinkServer;
  readonly reaper: Reaper;
  readonly report: Report;
  stopRequested(): boolean;
}

/** One incarnation of one rank: its process group, pipes and link. */
export class RankProcess {
  readonly input: InputPipe | undefined;
  private readonly address: string;
  private readonly pid: number | undefined;
  private readonly notice: Notice | undefined = undefined;
  private readonly outputs: Reader[] = [];
  private readonly unreported: [Stream, Buffer][] = [];
  private link: LinkConnection | undefined = undefined;
  private wrapped: boolean = false;
  private paused: boolean = false;
  private jobEnding: boolean = false;
  private draining: boolean = false;
  /** Its command has ended, but the process that joined the job lives. */
  private orphaned: boolean = false;
  private stopping: boolean = false;
  private terminated: boolean = false;
  /** It has left the job, and reads its link no more. */
  private deaf: boolean = false;
  /** The status that the program has said that it ends with. */
  private ownCode: number | undefined = undefined;
  private state: 'running' | 'lingering' | 'dying' | 'gone' = 'running';
  private exit: RankExit = { code: null, signal: null };
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(
    readonly spec: RankSpec,
    private readonly welcome: Greeting,
    private readonly context: RankContext,
  ) {
    this.address = context.links.invite((connection, pid) => this.claim(connection, pid));
    this.input = spec.stdin === 'feed' ? new InputPipe() : undefined;
    const child = this.spawn();
    child.on('error', (error) => this.failedToStart(error));
    child.on('exit', (code, signal) => this.ended({ code, signal }));
    this.pid = child.pid;
    if (this.pid === undefined) return;
    this.notice = new Notice(this.pid);
    context.reaper.guard('rank', this.pid);
    context.report({ type: 'started', rank: spec.rank, pid: this.pid });
  }

  tell(frame: Buffer): void {
    if (!this.deaf) this.link?.write(frame);
  }

  signal(signal: NodeJS.Signals): void {
    if (signal === 'SIGUSR1') return this.state === 'running' ? this.notice?.send() : undefined;
    // A batch system may signal both the launcher and the agent.
    if (signal === 'SIGTERM' && this.terminated) return;
    this.terminated ||= signal === 'SIGTERM';
    const missed = this.pid !== undefined && this.state !== 'gone' && !signalGroup(this.pid, signal);
    // A rank that has only just started has yet to make its group.
    if (missed && this.state === 'running' && !this.orphaned) signalProcess(this.pid!, signal);
    if (signal !== 'SIGSTOP' && signal !== 'SIGCONT') this.jobEnding = true;
    if (signal === 'SIGKILL' && this.orphaned) this.orphanEnded();
    if (signal === 'SIGKILL' && this.state === 'lingering') this.killRemains();
  }

  throttle(paused: boolean): void {
    this.paused = paused;
    for (const output of this.outputs) output.throttle(paused);
  }

  private spawn(): ChildProcess {
    const { spec } = this;
    const stdin = this.input?.readFd ?? (spec.stdin === 'inherit' ? 'inherit' : 'ignore');
    const env = { ...spec.env, [LINK_VARIABLE]: this.address };
    const writeEnds: number[] = [];
    try {
      for (const stream of ['stdout', 'stderr'] as const) writeEnds.push(this.openOutput(stream));
      return spawnRank({ ...spec, env }, [stdin, ...writeEnds]);
    } catch (error) {
      this.input?.close();
      throw error;
    } finally {
      // Each reader then sees the end of its pipe, whether or not a process started.
      writeEnds.forEach((fd) => closeSync(fd));
    }
  }

  /** Real pipes, since /dev/stdout cannot be opened when it is one of the sockets that spawn would make. */
  private openOutput(stream: Stream): number {
    const [readFd, writeFd] = launchNative.pipe();
    const onData = (chunk: Buffer): void => {
      this.unreported.push([stream, chunk]);
      if (this.draining) return;
      // The launcher must store the events that led to this output before it prints it.
      if (this.welcome.recovery) this.link?.reader.drain();
      this.reportOutput();
    };
    this.outputs.push(new Reader(readFd, onData, () => this.checkClosed()));
    return writeFd;
  }

  private reportOutput(): void {
    for (const [stream, chunk] of this.unreported.splice(0)) {
      this.context.report({ type: 'output', rank: this.spec.rank, stream }, chunk);
    }
  }

  private drainOutput(): void {
    this.draining = true;
    for (const output of this.outputs) output.drain();
    this.draining = false;
    this.reportOutput();
  }

  private claim(connection: LinkConnection, pid: number): void {
    if (this.link !== undefined || this.state !== 'running') {
      const inUse = this.link !== undefined && this.link.isOpen();
      return connection.write(encodeFrame({ type: 'refused', rank: this.spec.rank, inUse }));
    }
    this.link = connection;
    this.wrapped = pid !== this.pid;
    // 0 is a process outside this one's namespace, and to kill() it means this group.
    if (connection.pid > 0) this.notice?.joined(connection.pid);
    connection.onMessage = (message, data) => this.relay(message, data);
    connection.onClose = () => (this.orphaned ? this.orphanEnded() : this.checkClosed());
    connection.write(encodeFrame({ ...this.welcome, stopRequested: this.context.stopRequested() }));
  }

  private relay(message: FromRank, data: Buffer): void {
    if (message.type === 'nudge') return this.tell(encodeFrame(message));
    if (message.type === 'leave') this.deaf = this.welcome.recovery === undefined;
    if (message.type === 'stopping') this.stopping = true;
    if (message.type === 'exiting' && this.stopping) this.ownCode = 0;
    if (message.type === 'abort') this.ownCode = message.code & 255 || 1;
    if (message.type === 'restored' || message.type === 'commit') {
      this.drainOutput();
      message.inputRead = this.input?.bytesRead;
    }
    this.context.report({ type: 'said', rank: this.spec.rank, message }, data);
  }

  private failedToStart({ code, message }: NodeJS.ErrnoException): void {
    const cause =
      code === 'ENOENT' ? 'hawser-exec is missing; run "npx hawser build"' : explainLimit(message);
    this.context.report({
      type: 'failed',
      reason: `cannot run ${this.spec.command[0]}: ${cause}`,
      status: 126,
    });
    this.ended({ code: 126, signal: null });
  }

  private ended(exit: RankExit): void {
    // A wrapper script passes on a signal as a status.
    const signal = Object.entries(constants.signals).find(([, number]) => exit.code === 128 + number);
    this.exit = this.wrapped && signal ? { code: null, signal: signal[0] as NodeJS.Signals } : exit;
    if (this.wrapped && SURVIVABLE.includes(this.exit.signal) && this.link!.isOpen()) return this.adopt();
    this.link?.reader.drain();
    this.windUp();
  }

  private adopt(): void {
    this.orphaned = true;
    // The signal may have been for the wrapper alone.
    if (!this.jobEnding && this.exit.signal !== 'SIGUSR1') signalGroup(this.pid!, this.exit.signal!);
  }

  private orphanEnded(): void {
    this.orphaned = false;
    this.windUp();
  }

  private windUp(): void {
    if (this.wrapped && SURVIVABLE.includes(this.exit.signal) && this.ownCode !== undefined)
      this.exit = { code: this.ownCode, signal: null };
    this.state = 'lingering';
    this.notice?.close();
    if (this.exit.code !== 0) return this.killRemains();
    this.timer = setTimeout(() => (this.paused ? this.timer!.refresh() : this.killRemains()), LINGER_MS);
    this.checkClosed();
  }

  private killRemains(): void {
    this.state = 'dying';
    clearTimeout(this.timer);
    if (this.pid !== undefined) signalGroup(this.pid, 'SIGKILL');
    // A sweep reads all of /proc, so when the job is ending one serves for every rank.
    const mayRestart = this.welcome.recovery !== undefined && this.exit.signal !== null && !this.jobEnding;
    if (mayRestart) this.context.reaper.sweep(this.address);
    this.timer = setTimeout(() => {
      if (!mayRestart || !this.link?.isOpen()) return this.release();
      this.timer = setTimeout(() => this.release(), FENCE_MS);
    }, DYING_MS);
    this.checkClosed();
  }

  private checkClosed(): void {
    if (this.state === 'running' || this.state === 'gone' || this.link?.reader.closed === false) return;
    if (this.state === 'dying' || this.outputs.every((output) => output.closed)) this.release();
  }

  private release(): void {
    clearTimeout(this.timer);
    this.link?.reader.drain();
    this.drainOutput();
    if (this.pid !== undefined) {
      signalGroup(this.pid, 'SIGKILL');
      this.context.reaper.forget(this.pid);
    }
    this.state = 'gone';
    for (const reader of [...this.outputs, this.link?.reader]) reader?.close();
    this.input?.close();
    this.context.report({ type: 'exited', rank: this.spec.rank, exit: this.exit });
  }
}
