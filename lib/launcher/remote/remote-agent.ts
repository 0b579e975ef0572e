import { existsSync } from 'node:fs';
import { COMMAND_FILE } from '../../base/package.js';
import { messageOf } from '../../base/errors.js';
import { FrameDecoder } from '../../bootstrap/link-frames.js';
import type { FromAgent } from '../messages.js';
import type { JobOptions } from '../options.js';
import type { Host } from '../plan/placement.js';
import type { RemoteContext } from './remote.js';
import { KEPT_TEXT } from './shell.js';
import { GREETING, HEARTBEAT_MS, version } from '../version.js';

const DEFAULT_START_SECONDS = 30;
const LOGIN_ADVICE =
  'a login script that waits for input or starts another shell, as "read" and "exec bash" do, ' +
  'keeps the agent from starting, and must leave that to interactive logins';

/** What carries an agent's streams. */
export interface Carrier {
  greeted?(): void;
  /** Lets go of the agent, and gives what has been printed about it. */
  release(): string;
}

/** Listens to an agent on another host, and gives it up if it falls silent. */
export class RemoteAgent {
  greeted: boolean = false;
  state: 'open' | 'finishing' | 'closed' = 'open';
  private readonly decoder: FrameDecoder<FromAgent> = new FrameDecoder();
  private readonly watchdog: NodeJS.Timeout;
  private banner: string = '';
  private silentTicks: number = 0;

  constructor(
    private readonly host: Host,
    private readonly context: RemoteContext,
    private readonly carrier: Carrier,
  ) {
    // Counting ticks, not time, means that a launcher that was itself stopped blames no host.
    this.watchdog = setInterval(() => this.tick(), HEARTBEAT_MS);
  }

  receive(chunk: Buffer): void {
    if (this.state !== 'open') return;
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
      this.context.report(this.host, frame.message, frame.data);
    }
  }

  /** @param status A number, or a signal's name. */
  ended(command: string, status: string): void {
    const cause =
      status === '0' && !this.greeted
        ? ', but no agent started: a login script may have ended the shell'
        : '';
    this.close(`${command} ended with ${status.replace(/^(?=\d)/, 'status ')}${cause}`);
  }

  /** From now on its end is no loss. */
  expectEnd(): void {
    if (this.state === 'open') this.state = 'finishing';
  }

  /** Gives the host up. */
  close(reason: string): void {
    if (this.state === 'closed') return;
    const unexpected = this.state === 'open';
    this.state = 'closed';
    clearInterval(this.watchdog);
    const printed = [this.carrier.release(), Buffer.from(this.banner, 'latin1').toString().trim()];
    const details = printed.join('\n').trim().replace(/^/gm, '  ').trimEnd();
    if (unexpected)
      this.context.lost(this.host, details === '' ? reason : `${reason}\n${details}`, this.greeted);
  }

  private tick(): void {
    const { options, recover } = this.context;
    // A wrong guess costs a restart under --recover, and otherwise the job.
    const limit = options.hostTimeoutSeconds ?? (!this.greeted ? DEFAULT_START_SECONDS : recover ? 10 : 300);
    if (this.state === 'open' && ++this.silentTicks * HEARTBEAT_MS > limit * 1000 + HEARTBEAT_MS) {
      const advice = this.greeted || this.host.route === 'srun' ? '' : `; ${LOGIN_ADVICE}`;
      this.close(`no answer for ${limit} s (--host-timeout)${advice}`);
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
    if (this.greeted) this.carrier.greeted?.();
    else this.close(`it has Hawser ${match[1]}, and this host has ${version}`);
    return Buffer.from(text.slice(match.index + match[0].length), 'latin1');
  }
}

/** For a shell. Nothing of the job's is on this command line: it all goes over the agent's stdin. */
export function agentCommand({ remoteHawser }: JobOptions): string {
  const hawser =
    remoteHawser === undefined
      ? `${quote(process.execPath)} ${quote(COMMAND_FILE)}`
      : asCommand(remoteHawser);
  return `${hawser} agent`;
}

/** The path of a file is one word, whatever is in it. Anything else is a command line, for a shell to read. */
export function asCommand(text: string): string {
  return text.includes('/') && existsSync(text) ? quote(text) : text;
}

/** Makes text one word for a shell. */
export function quote(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
