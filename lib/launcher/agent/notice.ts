import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { basename } from 'node:path';
import { SIGNAL_GUARD } from '../../bootstrap/link-signal-guard.js';
import { signalProcess } from './reaper.js';

const RETRY_MS = 100;

/**
 * Passes SIGUSR1 to one rank, once it can take it. Sent to the rank's whole group or too early,
 * it would end a wrapper script, and open a debugger port in any Node that has not loaded Hawser.
 */
export class Notice {
  /** The process that has called init(). */
  private member: number | undefined = undefined;
  private requested: boolean = false;
  /** Set while the command is still owed the signal. */
  private timer: NodeJS.Timeout | undefined = undefined;

  /** `command` is the process that the agent started. */
  constructor(private readonly command: number) {}

  send(): void {
    this.close();
    this.requested = true;
    if (this.member !== undefined) signalProcess(this.member, 'SIGUSR1');
    else if (handlesSignal(this.command)) signalProcess(this.command, 'SIGUSR1');
    else this.timer = setTimeout(() => this.send(), RETRY_MS);
  }

  joined(pid: number): void {
    this.member = pid;
    if (this.timer !== undefined || (this.requested && pid !== this.command)) this.send();
  }

  close(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}

function handlesSignal(pid: number): boolean {
  try {
    const caught = BigInt(`0x${/^SigCgt:\s*(\w+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]}`);
    if ((caught & (1n << BigInt(constants.signals.SIGUSR1 - 1))) === 0n) return false;
    const program = readlinkSync(`/proc/${pid}/exe`);
    if (program !== process.execPath && !basename(program).startsWith('node')) return true;
    const isGuard = (fd: string): boolean =>
      basename(readlinkSync(`/proc/${pid}/fd/${fd}`)) === basename(SIGNAL_GUARD);
    return readdirSync(`/proc/${pid}/fd`).some(isGuard);
  } catch {
    // It has ended, or closed a descriptor meanwhile.
    return false;
  }
}
