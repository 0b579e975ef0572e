// One call of `connect`, from the dial to the open connection.
import { type ControlChannel, showName } from '../../btl/net/control.js';
import { ControlDial, type DialFailure } from '../../btl/net/control-opening.js';
import type { Communicator } from '../api/communicator.js';
import { type ErrorCode, HawserError, messageOf } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import { Operation } from '../pml/operation.js';
import type { Settings } from '../settings/table.js';
import type { Commons } from './commons.js';
import { Connection } from './connection.js';
import { Lifeline } from './lifeline.js';
import { LocalEnd } from './local-end.js';
import { cardIn, type Heard, PROTOCOL, settle, termsOf } from './terms.js';

/** How long one of a name's addresses has before the next is tried beside it. */
const STAGGER_MS = 250;
const FIRST_RETRY_MS = 10;
const SLOWEST_RETRY_MS = 500;

export interface Destination {
  readonly host: string;
  readonly port: number;
  readonly secret: Uint8Array;
}

export class Call extends Operation {
  /** Set if it is done without an error. */
  comm: Communicator | undefined = undefined;
  /** What it is waiting for. */
  private state: string = 'its name has not been resolved';
  private addresses: readonly string[] = [];
  private readonly dials: ControlDial[] = [];
  private failures: string[] = [];
  private retryMs: number = FIRST_RETRY_MS;
  private readonly timer: Timer;
  private lifeline: Lifeline | undefined = undefined;
  private end: LocalEnd | undefined = undefined;

  constructor(
    private readonly commons: Commons,
    private readonly settings: Settings,
    private readonly to: Destination,
  ) {
    super();
    this.timer = commons.hub.timers.create(() => this.dialNext());
  }

  start(addresses: readonly string[]): void {
    if (this.done) return;
    this.addresses = addresses;
    this.state = 'it has not answered';
    this.dialNext();
    this.commons.hub.engine.started();
  }

  expire(code: ErrorCode, afterMs: number): void {
    this.refuse(code, `after ${afterMs} ms, ${this.state}`);
  }

  refuse(code: ErrorCode, problem: string): void {
    const name = showName({ address: this.to.host, port: this.to.port });
    this.fail(new HawserError(code, `cannot connect to ${name}: ${problem}`));
  }

  fail(error: Error): void {
    if (this.done) return;
    this.hangUp();
    this.complete(error);
  }

  private dialNext(): void {
    const { port, secret } = this.to;
    const address = this.addresses[this.dials.length];
    this.dials.push(
      new ControlDial(
        this.commons.hub,
        { address, port, secret, protocol: PROTOCOL },
        { opened: this.opened.bind(this, address), failed: this.undialed.bind(this, address) },
      ),
    );
    if (this.dials.length < this.addresses.length) this.timer.start(STAGGER_MS);
  }

  private undialed(address: string, reason: string, kind: DialFailure): void {
    if (kind === 'secret') return this.refuse('HAWSER_INVALID_ARGUMENT', reason);
    this.failures.push(address === this.to.host ? reason : `${address}: ${reason}`);
    if (this.failures.length === this.addresses.length)
      this.refuse('HAWSER_UNREACHABLE', this.failures.join('; '));
    else if (this.timer.pending) this.timer.start(0);
  }

  private opened(address: string, channel: ControlChannel): void {
    this.hangUp();
    this.lifeline = new Lifeline(this.commons.hub, channel, undefined, this.settings.giveUp * 1000, {
      message: (message) => this.hear(message),
      lost: (problem) => this.refuse('HAWSER_UNREACHABLE', problem ?? 'the listener has closed'),
    });
    this.lifeline.remote = { address, port: this.to.port };
  }

  private hear(message: Heard): void {
    try {
      if ('busy' in message) this.retry();
      else if (this.end === undefined) this.offer(message);
      else this.accepted(message, this.end);
    } catch (error) {
      if (error instanceof HawserError) this.fail(error);
      else this.refuse('HAWSER_UNREACHABLE', messageOf(error));
    }
  }

  private retry(): void {
    this.hangUp();
    this.state = 'its queue of connections that it has yet to accept is still full';
    this.timer.start(this.retryMs * (0.5 + Math.random()));
    this.retryMs = Math.min(2 * this.retryMs, SLOWEST_RETRY_MS);
  }

  private offer({ terms }: Heard): void {
    const lifeline = this.lifeline!;
    this.end = new LocalEnd(this.commons.hub, lifeline, settle(this.settings, terms));
    lifeline.send({ terms: termsOf(this.settings), card: this.end.card, from: showName(lifeline.local) });
  }

  private accepted({ card, party }: Heard, end: LocalEnd): void {
    end.lifeline.party = Number(party) >>> 0;
    const connection = new Connection(this.commons, end, cardIn(card));
    connection.open();
    end.lifeline.send({ ready: true });
    this.comm = connection.comm;
    this.complete();
  }

  private hangUp(): void {
    this.timer.stop();
    for (const dial of this.dials.splice(0)) dial.cancel();
    this.failures = [];
    this.end?.close();
    this.lifeline?.close(undefined);
    this.end = this.lifeline = undefined;
  }
}
