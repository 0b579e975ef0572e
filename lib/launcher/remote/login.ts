import { encodeFrame } from '../../bootstrap/link-frames.js';
import type { ToAgent } from '../messages.js';
import type { Host } from '../plan/placement.js';
import { agentCommand, asCommand, RemoteAgent } from './remote-agent.js';
import type { Remote, RemoteContext } from './remote.js';
import { RemoteShell } from './shell.js';

// There is no terminal to ask on, since Ctrl-C must reach the launcher alone.
const SSH = 'ssh -x -T -o BatchMode=yes -o ConnectTimeout=10';
// A batch system may signal every process of a job, and ssh has to last until the ranks have saved.
const DEAF = "trap '' TERM USR1";

/** One host's agent, behind ssh or --rsh. */
export class Login implements Remote {
  private readonly shell: RemoteShell;
  private readonly agent: RemoteAgent;
  /** Until the agent greets, whatever reads its stdin may be a shell, which would run the job's text. */
  private readonly unsent: Buffer[] = [];

  constructor(host: Host, context: RemoteContext) {
    const { options, reaper } = context;
    const name = options.rsh ?? 'ssh';
    const script = `${DEAF}; ${options.rsh === undefined ? SSH : asCommand(options.rsh)} "$@"`;
    const words = ['/bin/sh', '-c', script, 'sh', host.name, agentCommand(options)];
    this.shell = new RemoteShell({ name, words }, reaper, {
      data: (chunk) => this.agent.receive(chunk),
      ended: (status) => this.agent.ended(name, status),
      failed: (reason) => this.agent.close(reason),
    });
    this.agent = new RemoteAgent(host, context, {
      greeted: () => this.unsent.splice(0).forEach((frame) => this.shell.write(frame)),
      release: () => {
        this.shell.kill();
        return this.shell.complaints;
      },
    });
  }

  send(message: ToAgent, data?: Buffer): void {
    if (this.agent.state !== 'open') return;
    if (this.agent.greeted) this.shell.write(encodeFrame(message, data));
    else this.unsent.push(encodeFrame(message, data));
  }

  abandon(which: 'unstarted' | 'all'): void {
    if (which === 'all' || !this.agent.greeted) this.agent.close('given up');
  }

  async finish(endedWell: boolean): Promise<void> {
    this.send({ type: 'finish', endedWell });
    this.agent.expectEnd();
    if (this.agent.greeted) await this.shell.awaitKill();
    this.abandon('all');
  }
}
