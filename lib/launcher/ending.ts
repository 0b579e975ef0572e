import { constants } from 'node:os';
import type { Agents } from './agents.js';

/** How long ranks get between SIGTERM and SIGKILL once the job has failed. */
const FAILURE_GRACE_MS = 750;
/** How long a rank that has said that it is failing gets to print why. */
const LAST_WORDS_MS = 750;
/** How long ranks get after a signal from the user. */
const SIGNAL_GRACE_MS = 5000;
/** npm passes on a Ctrl-C that the terminal has delivered already, and that is not a second one. */
const ECHO_MS = 100;
/** How long another host gets to confirm that its ranks are dead. */
const CONFIRM_MS = 2000;

export function statusOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Ends a job early. The first cause is the one that is named and that sets the status. */
export class Ending {
  /** Undefined while the job goes on. */
  status: number | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private signalledAt: number | undefined = undefined;
  private expected: (() => void) | undefined = undefined;
  private killed: boolean = false;

  constructor(
    private readonly agents: Agents,
    private readonly say: (text: string) => void,
  ) {}

  /** Names the cause without yet touching the ranks. False if there was an earlier one. */
  declare(status: number, cause?: string): boolean {
    if (this.status !== undefined) return false;
    this.status = status;
    if (cause !== undefined) this.say(`hawser: ${cause}`);
    return true;
  }

  fail(status: number, cause?: string): void {
    if (this.declare(status, cause)) this.terminate();
  }

  /** Takes a failure as the first cause, but acts only at `confirm`: Node prints an exception after its exit handlers. */
  expect(status: number, cause: string): boolean {
    if (!this.declare(status)) return false;
    this.expected = () => this.say(`hawser: ${cause}`);
    this.timer = setTimeout(() => this.confirm(), LAST_WORDS_MS);
    return true;
  }

  confirm(): void {
    if (this.expected === undefined) return;
    this.expected();
    this.expected = undefined;
    this.terminate();
  }

  terminate(): void {
    this.stop('SIGTERM', FAILURE_GRACE_MS);
  }

  interrupt(signal: NodeJS.Signals): void {
    if (this.signalledAt !== undefined && performance.now() - this.signalledAt < ECHO_MS) return;
    this.signalledAt = performance.now();
    const cause = `passing ${signal} to the ranks, which have ${SIGNAL_GRACE_MS / 1000} s to end; repeat it to kill them`;
    if (this.declare(statusOfSignal(signal), cause)) this.stop(signal, SIGNAL_GRACE_MS);
    else this.kill();
  }

  close(): void {
    this.confirm();
    this.killed = true;
    clearTimeout(this.timer);
  }

  private stop(signal: NodeJS.Signals, graceMs: number): void {
    if (this.killed) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.kill(), graceMs);
    this.agents.signal(signal);
    // A stopped rank acts on no other signal until then.
    this.agents.signal('SIGCONT');
    process.nextTick(() => this.agents.abandon('unstarted'));
  }

  private kill(): void {
    if (this.killed) return;
    this.close();
    this.timer = setTimeout(() => this.agents.abandon('all'), CONFIRM_MS);
    this.agents.signal('SIGKILL');
  }
}
