// A listener's port. It outlives the listener while connections need it for their rails, and to dial again.
import type { ControlChannel, SocketName } from '../../btl/net/control.js';
import { listenForControl } from '../../btl/net/control-opening.js';
import type { Greeting, Handshake } from '../../btl/net/handshake.js';
import type { Listener } from '../../btl/net/listener.js';
import { sockets } from '../base/sockets.js';
import type { Hub } from '../runtime/hub.js';
import type { Lifeline } from './lifeline.js';
import { PROTOCOL } from './terms.js';

export class Port {
  /** Those whose listeners have closed, which a new listener takes over. */
  private static readonly lingering: Set<Port> = new Set();
  readonly bound: SocketName;
  private readonly listener: Listener;
  private readonly lifelines: Map<number, Lifeline> = new Map();
  private lastParty: number = 0;
  private called: ((channel: ControlChannel) => void) | undefined = undefined;

  private constructor(
    private readonly hub: Hub,
    private readonly at: SocketName & { secret: Uint8Array; protocol: typeof PROTOCOL },
  ) {
    const { poller, timers } = hub;
    const warn = (message: string): void => console.error(`hawser: port ${this.bound.port}: ${message}`);
    this.listener = listenForControl({ poller, timers, warn }, at, this.opened.bind(this), {
      secretOf: (party) => this.lifelines.get(party)?.secret,
      greeted: (handshake, greeting) => this.greeted(handshake, greeting),
    });
    this.bound = { address: at.address, port: this.listener.port };
  }

  /** @param called Hears of each new caller that has proved the secret. */
  static open(hub: Hub, at: SocketName, secret: Uint8Array, called: (channel: ControlChannel) => void): Port {
    const port =
      [...Port.lingering].find(({ bound }) => bound.address === at.address && bound.port === at.port) ??
      new Port(hub, { ...at, secret, protocol: PROTOCOL });
    Port.lingering.delete(port);
    port.at.secret = secret;
    port.called = called;
    return port;
  }

  enrol(lifeline: Lifeline): void {
    do this.lastParty = (this.lastParty % 0x7fffffff) + 1;
    while (this.lifelines.has(this.lastParty));
    this.lifelines.set((lifeline.party = this.lastParty), lifeline);
  }

  withdraw({ party }: Lifeline): void {
    this.lifelines.delete(party);
    this.closeIfUnused();
  }

  /** Turns new callers away. */
  release(): void {
    this.called = undefined;
    Port.lingering.add(this);
    this.closeIfUnused();
  }

  private closeIfUnused(): void {
    if (this.lifelines.size === 0 && Port.lingering.delete(this)) this.listener.close();
  }

  private opened(channel: ControlChannel, party: number): void {
    if (party === 0 && this.called !== undefined) return this.called(channel);
    const lifeline = this.lifelines.get(party);
    if (lifeline !== undefined) return lifeline.resume(channel);
    channel.send({ goodbye: true });
    channel.close();
  }

  private greeted(handshake: Handshake, greeting: Greeting): void {
    if (this.lifelines.get(greeting.from)?.greeted?.(handshake, greeting)) return;
    this.hub.poller.unwatch(handshake.fd);
    sockets.close(handshake.fd);
  }
}
