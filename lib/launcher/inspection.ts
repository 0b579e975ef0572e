// --inspect-rank: one rank starts under Node's --inspect-brk, and the launcher says how to reach it.
import { HawserError } from '../base/errors.js';
import { runsUnderNode } from './agent/spawn-rank.js';
import type { InspectOptions } from './options.js';
import type { Placement } from './plan/placement.js';
import type { Rank } from './ranks.js';
import { quote } from './remote/remote-agent.js';

/** What Node prints, before any of the program runs. */
const LISTENING = /^Debugger listening on ws:\/\/127\.0\.0\.1:(\d+)\/.*\n/m;
const FAILED = /^Starting inspector on (\S+) failed: (.*)\n/m;
const MOST_CHARACTERS = 4096;

export function checkInspection({ rank }: InspectOptions, { ranks }: Placement): void {
  const refuse = (problem: string): never => {
    throw new HawserError('HAWSER_LAUNCH', `--inspect-rank ${rank}: ${problem}`);
  };
  if (rank >= ranks.length) refuse(`the job's last rank is ${ranks.length - 1}`);
  const [program] = ranks[rank].program.command;
  if (!runsUnderNode(program))
    refuse(`its program must be a .js or .ts file, or node, not ${quote(program)}`);
}

/** Reads the inspected rank's stderr, since a Node that waits for its debugger has loaded nothing that could speak. */
export class Inspection {
  private heard: string = '';
  /** The last process whose inspector has been heard of. */
  private incarnation: number = -1;

  constructor(
    private readonly rank: Rank,
    private readonly say: (text: string) => void,
    private readonly fail: (cause: string) => void,
  ) {}

  hear(stderr: Buffer): void {
    const { rank } = this;
    if (rank.incarnation === this.incarnation) return;
    const heard = this.heard + stderr.toString();
    const [listening, failed] = [LISTENING.exec(heard), FAILED.exec(heard)];
    this.heard = listening || failed ? '' : heard.slice(-MOST_CHARACTERS);
    if (listening || failed) this.incarnation = rank.incarnation;
    if (listening) this.say(this.instructions(listening[1]));
    else if (failed)
      this.fail(
        `${rank} cannot listen for a debugger on ${failed[1]} (${failed[2]}); choose another --inspect-port`,
      );
  }

  private instructions(port: string): string {
    const { host } = this.rank;
    const address = `127.0.0.1:${port}`;
    const tunnel = `ssh -N -L 127.0.0.1:${port}:${address} ${quote(host.name)}`;
    return [
      `hawser: ${this.rank} waits for a debugger on ${address}`,
      ...(host.route === 'local' ? [] : [`  that is its own host's loopback, so first run: ${tunnel}`]),
      `  attach from your editor or chrome://inspect, or run: node inspect ${address}`,
    ].join('\n');
  }
}
