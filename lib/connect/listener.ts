import type { ControlChannel, SocketName } from '../../btl/net/control.js';
import type { Communicator } from '../api/communicator.js';
import type { Settings } from '../settings/table.js';
import { Arrival, type Reception } from './arrival.js';
import type { Commons, Resident } from './commons.js';
import type { Connection } from './connection.js';
import type { Lifeline } from './lifeline.js';
import { Port } from './port.js';

/** Connections that are opening, or that the program has yet to accept. Callers beyond these wait, and try again. */
const BACKLOG = 128;
/** While the backlog is full, a caller that has taken this long to open makes way for a new one. */
const PATIENCE_MS = 2000;

/** Gives a communicator for each caller. It keeps the process alive until it is closed, which leaving a loop does not do. */
export interface Listener extends AsyncIterable<Communicator> {
  /** The port that it listens on. */
  readonly port: number;
  /** Ends the iteration, and turns new callers away. Connections that it has given out go on. */
  close(): Promise<void>;
}

type Accepted = IteratorResult<Communicator, undefined>;

export class Server implements Reception, Resident {
  readonly bound: SocketName;
  private readonly port: Port;
  private readonly release: () => void;
  /** Oldest first. */
  private readonly arrivals: Set<Arrival> = new Set();
  private readonly queue: Connection[] = [];
  private readonly acceptors: ((accepted: Accepted) => void)[] = [];
  private closed: boolean = false;

  constructor(
    readonly commons: Commons,
    readonly settings: Settings,
    at: SocketName,
    secret: Uint8Array,
  ) {
    this.port = Port.open(commons.hub, at, secret, (channel) => this.called(channel));
    this.bound = this.port.bound;
    this.release = commons.hub.engine.hold();
    commons.add(this);
  }

  /** What the program holds. */
  get listener(): Listener {
    const iterator = { next: () => this.accept(), [Symbol.asyncIterator]: () => iterator };
    return { port: this.bound.port, close: async () => this.close(), [Symbol.asyncIterator]: () => iterator };
  }

  enrol(lifeline: Lifeline): void {
    this.port.enrol(lifeline);
  }

  withdraw(lifeline: Lifeline): void {
    this.port.withdraw(lifeline);
  }

  arrived(arrival: Arrival, connection: Connection | undefined): void {
    this.arrivals.delete(arrival);
    if (connection === undefined) return;
    const acceptor = this.acceptors.shift();
    if (acceptor === undefined) this.queue.push(connection);
    else acceptor({ done: false, value: connection.comm });
  }

  leave(normally: boolean): undefined {
    if (normally) this.close();
    else this.stop();
  }

  private accept(): Promise<Accepted> {
    const connection = this.queue.shift();
    if (connection !== undefined) return Promise.resolve({ done: false, value: connection.comm });
    if (this.closed) return Promise.resolve({ done: true, value: undefined });
    return new Promise((resolve) => this.acceptors.push(resolve));
  }

  private called(channel: ControlChannel): void {
    const full = (): boolean => this.arrivals.size + this.queue.length >= BACKLOG;
    const [oldest] = this.arrivals;
    if (full() && this.commons.hub.timers.now() - oldest?.cameAt > PATIENCE_MS) oldest.postpone();
    if (!full()) return void this.arrivals.add(new Arrival(this, channel));
    channel.send({ busy: true });
    channel.close();
  }

  private close(): void {
    this.stop();
    for (const connection of this.queue.splice(0)) connection.free();
  }

  private stop(): void {
    if (this.closed) return;
    this.closed = true;
    for (const arrival of this.arrivals) arrival.dismiss(undefined);
    for (const acceptor of this.acceptors.splice(0)) acceptor({ done: true, value: undefined });
    this.port.release();
    this.commons.remove(this);
    this.release();
  }
}
