import { encodeFrame } from '../../bootstrap/link-frames.js';
import type { ToAgent } from '../messages.js';
import type { Host } from '../plan/placement.js';
import type { SlurmComponent } from '../plan/slurm.js';
import { agentCommand, RemoteAgent } from './remote-agent.js';
import type { Remote, RemoteContext } from './remote.js';
import { RemoteShell } from './shell.js';
import {
  encodeEnd,
  encodeLines,
  EVERY_NODE,
  LineDecoder,
  type LineEvents,
  NODE_VARIABLE,
} from './step-lines.js';

// At SIGTERM srun kills its step, and Slurm may send that to all of a batch script's descendants. So it runs as an orphan.
const ORPHAN = `{ trap '' TERM HUP USR1 USR2; "$@" <&3 3<&-; echo "${encodeEnd(EVERY_NODE, '$?')}"; } &`;
/** With these, srun would change or redirect the agents' streams. */
const STREAM_VARIABLES = ['LABELIO', 'UNBUFFEREDIO', 'STDINMODE', 'STDOUTMODE', 'STDERRMODE'];
/** Slurm's number for the shell of salloc, which holds no resources. */
const INTERACTIVE_STEP = '4294967290';

/** The agents on the nodes of a Slurm allocation, or of one component of it, as a single step. */
export class SlurmStep implements Remote {
  private readonly shell: RemoteShell;
  private readonly agents: Map<string, RemoteAgent> = new Map();
  /** The nodes that have ended one of their two streams. */
  private readonly halfEnded: Set<string> = new Set();
  private open: number;
  private srunStatus: string = '0';

  constructor(component: SlurmComponent, hosts: readonly Host[], context: RemoteContext) {
    const events: LineEvents = {
      data: (node, bytes) => this.agents.get(node)?.receive(bytes),
      end: (node, status) => this.streamEnded(node, status),
      stray: (line) => this.shell.note(`${line}\n`),
    };
    const stdout = new LineDecoder(events);
    const stderr = new LineDecoder({ ...events, data: () => {} });
    const words = ['/bin/sh', '-c', ORPHAN, 'sh', ...srunCommand(component, hosts, context)];
    const env = { ...process.env };
    for (const name of STREAM_VARIABLES) delete env[`SLURM_${name}`];
    this.shell = new RemoteShell({ name: 'srun', words, env, forks: true }, context.reaper, {
      data: (chunk) => stdout.push(chunk),
      errorData: (chunk) => stderr.push(chunk),
      ended: () => this.end((agent) => agent.ended('srun', this.srunStatus)),
      failed: (reason) => this.end((agent) => agent.close(reason)),
    });
    this.open = hosts.length;
    for (const host of hosts)
      this.agents.set(host.name, new RemoteAgent(host, context, { release: () => this.release(host) }));
  }

  send(message: ToAgent, data?: Buffer, host?: Host): void {
    this.shell.write(encodeLines(host?.name ?? EVERY_NODE, encodeFrame(message, data)));
  }

  abandon(which: 'unstarted' | 'all'): void {
    for (const agent of this.agents.values()) if (which === 'all' || !agent.greeted) agent.close('given up');
  }

  async finish(endedWell: boolean): Promise<void> {
    this.send({ type: 'finish', endedWell });
    for (const agent of this.agents.values()) agent.expectEnd();
    // Slurm's records would show a step whose srun was killed as cancelled.
    if (this.open > 0) await this.shell.awaitKill();
    this.end((agent) => agent.close('given up'));
  }

  /** srun keeps no order between stdout and stderr, and an agent's last words may be on either. */
  private streamEnded(node: string, status: string): void {
    if (node === EVERY_NODE) this.srunStatus = status;
    else if (this.halfEnded.has(node)) this.agents.get(node)?.ended('its agent', status);
    else this.halfEnded.add(node);
  }

  private release(host: Host): string {
    this.open--;
    this.shell.write(encodeEnd(host.name, ''));
    return this.shell.complaints;
  }

  private end(close: (agent: RemoteAgent) => void): void {
    this.shell.kill();
    this.agents.forEach(close);
  }
}

function srunCommand(component: SlurmComponent, hosts: readonly Host[], context: RemoteContext): string[] {
  const names = new Set(hosts.map(({ name }) => name));
  const { group, gpusPer, nodes } = component;
  // A step gets all of each node's GPUs only if it has the job's own nodes and tasks.
  const shape =
    gpusPer === undefined
      ? [`--nodes=${names.size}`, `--ntasks=${names.size}`, '--ntasks-per-node=1', `--nodelist=${[...names]}`]
      : ['--gpu-bind=none'];
  const idle = gpusPer === undefined ? [] : nodes.map(({ name }) => name).filter((name) => !names.has(name));
  // Slurm 22.05 gives an overlapping step too few of the GPUs that were counted by the job.
  const overlaps = gpusPer !== 'job' || (process.env.SLURM_STEP_ID ?? INTERACTIVE_STEP) !== INTERACTIVE_STEP;
  return [
    'srun',
    ...(group === undefined ? [] : [`--het-group=${group}`]),
    ...shape,
    ...(overlaps ? ['--overlap'] : []),
    ...['--whole', '--cpu-bind=none', '--mpi=none', '--export=ALL', '--job-name=hawser', '--wait=0'],
    ...(context.recover ? ['--no-kill', '--kill-on-bad-exit=0'] : ['--kill-on-bad-exit=1']),
    ...['/bin/sh', '-c', taskScript(agentCommand(context.options)), 'sh', ...idle],
  ];
}

/** Runs an agent in the first task of each node that is not an argument, passes it Slurm's signals, and reports its end. */
function taskScript(agent: string): string {
  return `[ "$SLURM_LOCALID" = 0 ] || exit 0
for idle; do [ "$idle" != "$SLURMD_NODENAME" ] || exit 0; done
export ${NODE_VARIABLE}="$SLURMD_NODENAME"
exec 3<&0
exec ${agent} <&3 3<&- &
for signal in TERM USR1; do trap "again=1; kill -s $signal $! 2>/dev/null" $signal; done
until again=; wait $!; status=$?; [ -z "$again" ]; do :; done
for stream in 1 2; do { echo; echo "${encodeEnd('$SLURMD_NODENAME', '$status')}"; } >&$stream; done`;
}
