// A caller that has proved the secret, from then until its connection is open.
import { type ControlChannel, showName, type SocketName } from '../../btl/net/control.js';
import { HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import type { Settings } from '../settings/table.js';
import type { Commons } from './commons.js';
import { Connection } from './connection.js';
import { Lifeline } from './lifeline.js';
import { LocalEnd } from './local-end.js';
import { cardIn, type Heard, settle, termsOf } from './terms.js';

export interface Reception {
  readonly commons: Commons;
  readonly settings: Settings;
  readonly bound: SocketName;
  /** Gives the connection its number, by which the caller's later dials find it until it has closed. */
  enrol(lifeline: Lifeline): void;
  withdraw(lifeline: Lifeline): void;
  /** Called once. Undefined if the caller did not get that far. */
  arrived(arrival: Arrival, connection: Connection | undefined): void;
}

export class Arrival {
  readonly cameAt: number;
  private readonly settings: Settings;
  private readonly lifeline: Lifeline;
  private readonly timer: Timer;
  private end: LocalEnd | undefined = undefined;
  private connection: Connection | undefined = undefined;

  constructor(
    private readonly reception: Reception,
    channel: ControlChannel,
  ) {
    const { commons, bound, settings } = reception;
    const giveUpMs = settings.giveUp * 1000;
    this.settings = settings;
    this.cameAt = commons.hub.timers.now();
    this.timer = commons.hub.timers.create(() => this.postpone());
    this.timer.start(giveUpMs);
    this.lifeline = new Lifeline(commons.hub, channel, bound, giveUpMs, {
      message: (message) => (this.connection ? this.ready(this.connection) : this.answer(message)),
      lost: (problem) => this.dismiss(problem),
    });
    this.lifeline.send({ terms: termsOf(settings) });
  }

  /** Has the caller try again later. */
  postpone(): void {
    this.lifeline.send({ busy: true });
    this.dismiss(undefined);
  }

  dismiss(problem: string | undefined): void {
    const { connection, lifeline, reception } = this;
    this.timer.stop();
    if (connection !== undefined) connection.abort(problem);
    else {
      this.end?.close();
      lifeline.close(problem);
      reception.withdraw(lifeline);
    }
    reception.arrived(this, undefined);
  }

  private answer({ terms, card, from }: Heard): void {
    const { lifeline, reception } = this;
    const peerCard = cardIn(card);
    const end = (this.end = this.openEnd(settle(this.settings, terms)));
    lifeline.direct = from === showName(lifeline.remote);
    reception.enrol(lifeline);
    lifeline.send({ card: end.card, party: lifeline.party });
    this.connection = new Connection(reception.commons, end, peerCard);
    this.connection.closed.watch(reception.withdraw.bind(reception, lifeline));
  }

  private openEnd(settings: Settings): LocalEnd {
    try {
      return new LocalEnd(this.reception.commons.hub, this.lifeline, settings);
    } catch (error) {
      throw error instanceof HawserError
        ? new Error(`it cannot open its transports: ${error.message}`)
        : error;
    }
  }

  private ready(connection: Connection): void {
    this.timer.stop();
    connection.open();
    this.reception.arrived(this, connection);
  }
}
