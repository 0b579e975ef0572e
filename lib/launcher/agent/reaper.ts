import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { LINK_VARIABLE } from '../../bootstrap/link-messages.js';

// Runs until its stdin closes, which the kernel does however the agent ends. A shell starts in a millisecond.
// `sweep` finds children that have left their rank's process group by the link address that they inherited.
// An agent that is cut off cannot tell whether the job goes on, so it leaves checkpoints that another host uses.
const SCRIPT = `# hawser: cleans up after a job
link=$1 scratch=$2 checkpoints=$3 mark=$4 ranks=' ' shells=' '
trap '' HUP INT TERM USR1 USR2
end_groups() { for group; do kill -s KILL -- "-$group"; done; }
sweep() {
  for pass in 1 2 3; do
    found=$(printf '%s\\n' /proc/[0-9]*/environ | xargs grep -lsF -e "${LINK_VARIABLE}=$1")
    [ -n "$found" ] || return
    for file in $found; do file=\${file#/proc/}; kill -s KILL "\${file%/environ}"; done
  done
}
remove() { [ -z "$1" ] || rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }; }
while read -r verb word; do
  case $verb in
    rank) ranks="$ranks$word " ;;
    shell) shells="$shells$word " ;;
    forget)
      case $ranks in *" $word "*) ranks="\${ranks%% $word *} \${ranks#* $word }" ;; esac
      case $shells in *" $word "*) shells="\${shells%% $word *} \${shells#* $word }" ;; esac ;;
    sweep) sweep "$word" ;;
    spare) link= ;;
    over) mark= ;;
  esac
done
end_groups $ranks
[ -z "$link" ] || sweep "$link"
remove "$scratch"
if [ -n "$mark" ]; then
  rm -f -- "$mark"
  set -- "$checkpoints"/.host-*
  [ ! -e "$1" ] || checkpoints=
fi
remove "$checkpoints"
[ "$shells" = ' ' ] || { sleep 3; end_groups $shells; }
`;

export interface Leftovers {
  /** What every rank's link address starts with. */
  linkName: string;
  scratchDirectory?: string;
  checkpointDirectory?: string;
  /** A `.host-` file in the checkpoint folder, for an agent that may be cut off from the launcher. */
  mark?: string;
}

/** A process that outlives the agent, even after SIGKILL, to end its ranks and remove its files. */
export class Reaper {
  private readonly child: ChildProcess;
  private readonly ended: Promise<unknown>;

  constructor({ linkName, scratchDirectory = '', checkpointDirectory = '', mark = '' }: Leftovers) {
    this.child = spawn(
      '/bin/sh',
      ['-c', SCRIPT, 'sh', linkName, scratchDirectory, checkpointDirectory, mark],
      {
        cwd: '/',
        detached: true,
        env: { PATH: `${process.env.PATH}:/usr/bin:/bin` },
        stdio: ['pipe', 'ignore', 'ignore'],
      },
    );
    this.child.stdin!.on('error', () => {});
    this.ended = once(this.child, 'exit').catch(() => {});
  }

  /** A remote shell gets a few seconds more than a rank, for its own agent to clean up. */
  guard(kind: 'rank' | 'shell', group: number): void {
    this.child.stdin!.write(`${kind} ${group}\n`);
  }

  forget(group: number): void {
    this.child.stdin!.write(`forget ${group}\n`);
  }

  /** Kills every process that inherited one rank's link address. */
  sweep(address: string): void {
    this.child.stdin!.write(`sweep ${address}\n`);
  }

  async finish(endedWell: boolean): Promise<void> {
    this.child.stdin!.end(endedWell ? 'spare\nover\n' : 'over\n');
    await this.ended;
  }
}

/** False if there is no such group. */
export function signalGroup(group: number, signal: NodeJS.Signals): boolean {
  return signalProcess(-group, signal);
}

/** False if the process has ended. */
export function signalProcess(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code!)) throw error;
    return false;
  }
}
