import { constants } from 'node:os';
import { FAILURE_GRACE_MS } from '../bootstrap/bootstrap.js';
import type { Agents } from './agents.js';

/** How long a rank that has said that it is failing gets to print why. */
const LAST_WORDS_MS = 750;
/** npm passes on a Ctrl-C that the terminal has delivered already, and that is not a second one. */
const ECHO_MS = 100;
/** How long another host gets to confirm that its ranks are dead. */
const CONFIRM_MS = 2000;
/** EX_TEMPFAIL: try again later. */
const STOPPED_STATUS = 75;

export function statusOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Ends a job early. The first cause is the one that is named and that sets the status. */
export class Ending {
  /** Undefined while the job goes on. */
  status: number | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  /** The signals that have been passed on, and when. */
  private readonly passed: Map<NodeJS.Signals, number> = new Map();
  private inGrace: boolean = false;
  /** The first failure within the grace. */
  private casualty: { status: number; cause: string | undefined } | undefined = undefined;
  private program: 'unaware' | 'asking' | 'stopping' = 'unaware';
  private expected: (() => void) | undefined = undefined;
  private killed: boolean = false;

  /** @param graceSeconds How long ranks get after a signal. Infinity leaves that to the batch system. */
  constructor(
    private readonly agents: Agents,
    private readonly graceSeconds: number,
    private readonly say: (text: string) => void,
  ) {}

  /** Whether the program was told to stop, and nothing has failed. */
  get stopped(): boolean {
    const sound = this.inGrace ? this.casualty === undefined : this.status === undefined;
    return this.program === 'stopping' && sound;
  }

  /** Once every rank has ended. */
  get exitStatus(): number {
    return this.stopped ? STOPPED_STATUS : (this.status ?? 0);
  }

  /** Names the cause without yet touching the ranks. False if there was an earlier one. */
  declare(status: number, cause?: string): boolean {
    if (this.status !== undefined) return false;
    this.status = status;
    if (cause !== undefined) this.say(`hawser: ${cause}`);
    return true;
  }

  /** As `declare`, but a signal's grace gives way to it. */
  overrule(status: number, cause?: string): boolean {
    if (this.inGrace && !this.killed) {
      this.inGrace = false;
      this.status = undefined;
    }
    return this.declare(status, cause);
  }

  fail(status: number, cause?: string): void {
    if (this.declare(status, cause)) return this.terminate();
    if (!this.inGrace) return;
    this.casualty ??= { status, cause };
    this.checkStop();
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
    if (this.killed) return;
    this.killAfter(FAILURE_GRACE_MS);
    this.pass('SIGTERM');
  }

  /** Batch systems repeat their signals, so only a second Ctrl-C means more than the first. */
  interrupt(signal: NodeJS.Signals): void {
    if (this.killed) return;
    const passedAt = this.passed.get(signal);
    if (signal === 'SIGINT' && passedAt !== undefined && performance.now() - passedAt >= ECHO_MS)
      return this.kill();
    // A signal for every process may end a rank before it reaches the launcher.
    if (!this.inGrace && this.status === statusOfSignal(signal)) {
      this.casualty = { status: this.status, cause: undefined };
      this.beginGrace(signal);
    } else if (this.declare(statusOfSignal(signal))) {
      this.beginGrace(signal);
    }
    if (!this.inGrace) return;
    this.pass(signal);
    this.checkStop();
  }

  /** A rank has called `stopRequested`, or has been told to stop by it. */
  hear(news: 'asking' | 'stopping'): void {
    if (this.program !== 'stopping') this.program = news;
    this.checkStop();
  }

  close(): void {
    this.confirm();
    this.killed = true;
    clearTimeout(this.timer);
  }

  /** Ranks that stop together would wait out the whole grace for one that has failed. */
  private checkStop(): void {
    if (!this.inGrace || this.casualty === undefined || this.program === 'unaware') return;
    if (this.passed.has('SIGTERM') && this.overrule(this.casualty.status, this.casualty.cause))
      this.terminate();
  }

  private beginGrace(signal: NodeJS.Signals): void {
    const { graceSeconds } = this;
    const time =
      graceSeconds === Infinity ? "until the batch system's deadline" : `${graceSeconds} s (--grace)`;
    const haste = signal === 'SIGINT' ? '; repeat it to kill them' : '';
    this.say(`hawser: passing ${signal} to the ranks, which have ${time} to end${haste}`);
    this.inGrace = true;
    this.killAfter(graceSeconds * 1000, `hawser: killing the ranks that are still running after ${time}`);
  }

  private pass(signal: NodeJS.Signals): void {
    if (this.passed.has(signal)) return;
    this.passed.set(signal, performance.now());
    this.agents.signal(signal);
    // A stopped rank acts on no other signal until then.
    this.agents.signal('SIGCONT');
    process.nextTick(() => this.agents.abandon('unstarted'));
  }

  private killAfter(ms: number, notice?: string): void {
    clearTimeout(this.timer);
    if (ms === Infinity) return;
    this.timer = setTimeout(() => {
      if (notice !== undefined) this.say(notice);
      this.kill();
    }, ms);
  }

  private kill(): void {
    if (this.killed) return;
    this.close();
    this.timer = setTimeout(() => this.agents.abandon('all'), CONFIRM_MS);
    this.agents.signal('SIGKILL');
  }
}
