import { Agent } from './agent/agent.js';
import type { AgentSetup, FromAgent, ToAgent } from './messages.js';
import type { JobOptions } from './options.js';
import type { Host, Placement } from './plan/placement.js';
import { Login } from './remote/login.js';
import type { Remote, RemoteContext } from './remote/remote.js';
import { SlurmStep } from './remote/slurm-step.js';

/** Within this time, notices from several agents are taken for one signal to their step. */
const ECHO_MS = 1000;

export interface AgentEvents {
  /** `host` is undefined for this one, when it is not among the job's. */
  report(host: Host | undefined, message: FromAgent, data?: Buffer): void;
  lost(host: Host, reason: string, wasRunning: boolean): void;
}

/** The job's agents, each started when its host is first needed. The nodes of a Slurm allocation start together. */
export class Agents {
  /** There is one even when no rank runs here, since it keeps the launcher's files. */
  readonly local: Agent;
  private readonly context: RemoteContext;
  /** The hosts that have ranks, or may be given some. */
  private readonly hosts: readonly Host[];
  private readonly remoteOf: Map<Host, Remote> = new Map();
  private readonly remotes: Remote[] = [];
  private paused: boolean = false;
  private noticeAt: number | undefined = undefined;

  constructor(
    options: JobOptions,
    private readonly setup: AgentSetup,
    { hosts, ranks }: Placement,
    events: AgentEvents,
  ) {
    const here = hosts.find((host) => host.route === 'local');
    this.local = new Agent(setup, (message, data) => events.report(here, message, data), 'launcher');
    this.context = { ...events, options, reaper: this.local.reaper, recover: setup.recover };
    this.hosts = setup.recover ? hosts : [...new Set(ranks.map(({ host }) => host))];
  }

  send(host: Host, message: ToAgent, data?: Buffer): void {
    if (host.route === 'local') this.local.send(message, data);
    else this.reach(host).send(message, data, host);
  }

  /** Other hosts of the same step get it too. */
  sendToEach(hosts: ReadonlySet<Host>, message: ToAgent, data?: Buffer): void {
    const agents = [...hosts].map((host) => (host.route === 'local' ? this.local : this.reach(host)));
    for (const agent of new Set(agents)) agent.send(message, data);
  }

  signal(signal: NodeJS.Signals): void {
    if (signal === 'SIGUSR1') this.noticeAt = performance.now();
    for (const agent of [this.local, ...this.remotes]) agent.send({ type: 'signal', signal });
  }

  /** Slurm has sent SIGUSR1 to a step, which the ranks on this host are not part of. */
  relayNotice(): void {
    if (performance.now() - (this.noticeAt ?? -Infinity) < ECHO_MS) return;
    this.noticeAt = performance.now();
    this.local.send({ type: 'signal', signal: 'SIGUSR1' });
  }

  throttle(paused: boolean): void {
    this.paused = paused;
    for (const agent of [this.local, ...this.remotes]) agent.send({ type: 'throttle', paused });
  }

  /** Gives up the hosts whose agents have not started, or every other host. */
  abandon(which: 'unstarted' | 'all'): void {
    for (const remote of this.remotes) remote.abandon(which);
  }

  async finish(endedWell: boolean): Promise<void> {
    await Promise.all(this.remotes.map((remote) => remote.finish(endedWell)));
    await this.local.finish(endedWell);
  }

  private reach(host: Host): Remote {
    return this.remoteOf.get(host) ?? this.connect(host);
  }

  private connect(host: Host): Remote {
    const { route, component } = host;
    const inStep = (other: Host): boolean => other.route === 'srun' && other.component === component;
    const hosts = route === 'srun' ? this.hosts.filter(inStep) : [host];
    const remote =
      route === 'srun' ? new SlurmStep(component!, hosts, this.context) : new Login(host, this.context);
    for (const each of hosts) this.remoteOf.set(each, remote);
    this.remotes.push(remote);
    remote.send({ type: 'setup', setup: this.setup });
    if (this.paused) remote.send({ type: 'throttle', paused: true });
    if (this.noticeAt !== undefined) remote.send({ type: 'signal', signal: 'SIGUSR1' });
    return remote;
  }
}
