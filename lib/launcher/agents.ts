import { Agent } from './agent/agent.js';
import type { AgentHandle, AgentSetup, FromAgent, ToAgent } from './messages.js';
import type { JobOptions } from './options.js';
import type { Host } from './plan/placement.js';
import { RemoteAgent } from './remote-agent.js';

export interface AgentEvents {
  /** `host` is undefined for this one, when it is not among the job's. */
  report(host: Host | undefined, message: FromAgent, data?: Buffer): void;
  lost(host: Host, reason: string, wasRunning: boolean): void;
}

/** The job's agents, each started when its host is first needed. */
export class Agents {
  /** There is one even when no rank runs here, since it keeps the launcher's files. */
  readonly local: Agent;
  private readonly remotes: Map<Host, RemoteAgent> = new Map();
  private paused: boolean = false;

  constructor(
    private readonly options: JobOptions,
    private readonly setup: AgentSetup,
    hosts: readonly Host[],
    private readonly events: AgentEvents,
  ) {
    const here = hosts.find((host) => host.route === 'local');
    this.local = new Agent(setup, (message, data) => events.report(here, message, data), 'launcher');
  }

  send(host: Host, message: ToAgent, data?: Buffer): void {
    (host.route === 'local' ? this.local : (this.remotes.get(host) ?? this.connect(host))).send(
      message,
      data,
    );
  }

  signal(signal: NodeJS.Signals): void {
    for (const agent of this.all()) agent.send({ type: 'signal', signal });
  }

  throttle(paused: boolean): void {
    this.paused = paused;
    for (const agent of this.all()) agent.send({ type: 'throttle', paused });
  }

  /** Gives up the hosts whose agents have not started, or every other host. */
  abandon(which: 'unstarted' | 'all'): void {
    for (const agent of this.remotes.values()) if (which === 'all' || !agent.greeted) agent.close('given up');
  }

  async finish(endedWell: boolean): Promise<void> {
    await Promise.all([...this.remotes.values()].map((agent) => agent.finish(endedWell)));
    await this.local.finish(endedWell);
  }

  private all(): AgentHandle[] {
    return [this.local, ...this.remotes.values()];
  }

  private connect(host: Host): RemoteAgent {
    const agent: RemoteAgent = new RemoteAgent(host, {
      options: this.options,
      reaper: this.local.reaper,
      // A wrong guess costs a restart under --recover, and otherwise the job.
      silenceSeconds: this.options.hostTimeoutSeconds ?? (this.setup.recover ? 10 : 300),
      report: (message, data) => this.events.report(host, message, data),
      lost: (reason) => this.events.lost(host, reason, agent.greeted),
    });
    this.remotes.set(host, agent);
    agent.send({ type: 'setup', setup: this.setup });
    if (this.paused) agent.send({ type: 'throttle', paused: true });
    return agent;
  }
}
