// A connection's use of the IP network. It has no port of its own: the caller dials the listener's, and is asked to.
import { isIP } from 'node:net';
import type { BtlContext } from '../btl.js';
import type { SocketName } from './control.js';
import { Dialer, type DialerEvents, type DialerFinder } from './dialer.js';
import { type Greeting, type Handshake, SERVICES } from './handshake.js';
import {
  addressOf,
  chooseInterfaces,
  isIPv6,
  listInterfaces,
  MOST_ADDRESSES_OF_A_FAMILY,
  MOST_INTERFACES,
  type NetworkInterface,
} from './interfaces.js';
import { type Addresses, addressesOf, type Path, pathsBetween } from './paths.js';

const TCP = SERVICES.indexOf('tcp');

export interface SidebandEvents {
  /** Whatever JSON the peer's transport sent, so check its shape. */
  message(value: unknown): void;
  /** The channel has been dialed again, and what was sent before may be lost. */
  reopened(): void;
}

/** A connection's control channel, as its transports see it. */
export interface Tether {
  readonly local: SocketName;
  readonly remote: SocketName;
  /** At the listener, what its port is bound to. */
  readonly bound: SocketName | undefined;
  /** The listener's number for the connection. */
  readonly party: number;
  readonly up: boolean;
  /** Set by tcp at the listener. False leaves the socket to be closed. */
  greeted: ((handshake: Handshake, greeting: Greeting) => boolean) | undefined;
  /** Gives a function that sends JSON to the peer's transport of that name, or drops it while the channel is down. */
  sideband(btl: string, events: SidebandEvents): (value: unknown) => void;
}

export interface TetheredContext extends BtlContext {
  readonly tether: Tether;
}

export function isTethered(context: BtlContext): context is TetheredContext {
  return 'tether' in context;
}

/** The interfaces beside the control channel's. The listener gives its port. */
export interface TetheredAddress extends Addresses {
  readonly port: number;
}

function isCidr(cidr: unknown): boolean {
  const [, address = '', prefix] = (typeof cidr === 'string' && /^(.+)\/(\d+)$/.exec(cidr)) || [];
  return isIP(address) !== 0 && Number(prefix) <= (isIPv6(address) ? 128 : 32);
}

function isList(list: unknown, most: number, test: (item: unknown) => boolean): boolean {
  return Array.isArray(list) && list.length <= most && list.every(test);
}

function isAddress(address: TetheredAddress | null): boolean {
  return (
    isList(address?.at, MOST_INTERFACES, (cidrs) => isList(cidrs, 2 * MOST_ADDRESSES_OF_A_FAMILY, isCidr)) &&
    Number.isInteger(address!.live) &&
    (address!.port & 0xffff) === address!.port
  );
}

/** Those on which the listener's port can be reached, or from which the caller may try. */
function usable(interfaces: readonly NetworkInterface[], { bound }: Tether): readonly NetworkInterface[] {
  if (bound === undefined || bound.address === '::') return interfaces;
  if (bound.address !== '0.0.0.0') return [];
  return interfaces.map((each) => ({ ...each, cidrs: each.cidrs.filter((cidr) => !isIPv6(cidr)) }));
}

export class TetheredNetwork {
  readonly address: TetheredAddress;
  private readonly device: string;
  private readonly others: readonly NetworkInterface[];
  /** The channels that the caller has been asked to dial. */
  private readonly summoned: Set<number> = new Set();
  private send: (channel: number) => void = undefined!;

  constructor(private readonly context: TetheredContext) {
    const { tether, settings } = context;
    const all = listInterfaces();
    const { loopback, data } = chooseInterfaces(settings.iface, all);
    const [local] = tether.local.address.split('%');
    const own = all.find(({ cidrs }) => cidrs.some((cidr) => addressOf(cidr) === local)) ?? loopback;
    this.device = own?.name ?? local;
    this.others = usable(data, tether).filter(({ name }) => name !== this.device);
    this.address = { port: tether.bound?.port ?? 0, ...addressesOf(this.others) };
  }

  start(find: DialerFinder): void {
    const { tether, rank } = this.context;
    this.send = tether.sideband('tcp', {
      message: (channel) => {
        if (rank === 1 && typeof channel === 'number') find(0, channel)?.connect();
      },
      reopened: () => this.summoned.clear(),
    });
    tether.greeted = (handshake, { service, channel }) => {
      const dialer = service === TCP ? find(1, channel) : undefined;
      this.summoned.delete(channel);
      dialer?.answer(handshake);
      return dialer !== undefined;
    };
  }

  /** The way that the caller came, and then each other subnet that the two hosts share. */
  pathsTo(peer: number, remote: TetheredAddress): Path[] {
    const { tether, rank, hostId } = this.context;
    if (peer === rank || !isAddress(remote)) return [];
    const first = {
      device: this.device,
      routes: [{ ...tether.remote, source: '', device: '' }],
      direct: true,
    };
    if (this.context.cardOf(peer).hostId === hostId) return [first];
    const others = pathsBetween(this.others, remote, remote.port, rank < peer);
    return [first, ...others.filter(({ direct }) => direct)];
  }

  dialer(peer: number, channel: number, path: Path, events: DialerEvents): Dialer {
    const { context } = this;
    const listens = context.rank === 0;
    const greeting = {
      ...{ service: TCP, channel, from: listens ? 0 : context.tether.party, to: peer },
      ...{ fromIncarnation: 0, toIncarnation: 0 },
    };
    return new Dialer(context, greeting, path, events, listens ? () => this.summon(channel) : undefined);
  }

  close(): void {
    this.context.tether.greeted = undefined;
  }

  private summon(channel: number): boolean {
    if (!this.summoned.has(channel)) this.send(channel);
    this.summoned.add(channel);
    return this.context.tether.up;
  }
}
