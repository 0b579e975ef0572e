// What tcp and verbs share: a rank's addresses, its one listening port, and authenticated connections to peers.
import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { HawserError } from '../../lib/base/errors.js';
import { sockets } from '../../lib/base/sockets.js';
import type { BtlContext } from '../btl.js';
import { NOT_NOW } from './attempt.js';
import { type Greeting, type Handshake, SERVICES } from './handshake.js';
import { addressOf, chooseInterfaces, type HostInterfaces, isIPv6, isLinkLocal } from './interfaces.js';
import { Dialer, type DialerEvents, type DialerFinder } from './dialer.js';
import { Listener, listenInRange } from './listener.js';
import { type Addresses, addressesOf, type Path, pathsBetween } from './paths.js';

export type { Dialer, DialerEvents, Path };

type Service = (typeof SERVICES)[number];

/** Goes on the rank's card. */
export interface NetworkAddress extends Addresses {
  readonly port: number;
  /** Equal in one network namespace, whatever the host names. */
  readonly stack: string;
}

const tcpServices: WeakMap<BtlContext, (peer: number) => boolean> = new WeakMap();

/** For tcp, to answer `tcpServes`. */
export function offerTcpService(context: BtlContext, serves: (peer: number) => boolean): void {
  tcpServices.set(context, serves);
}

/** Whether this rank has a tcp rail to the peer that is not down. */
export function tcpServes(context: BtlContext, peer: number): boolean {
  return tcpServices.get(context)?.(peer) ?? false;
}

function stackId(): string {
  const identity =
    readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') + readlinkSync('/proc/self/ns/net');
  return createHash('sha256').update(identity).digest('base64url').slice(0, 11);
}

function listeningAddresses({ size, settings }: BtlContext, { loopback, control }: HostInterfaces): string[] {
  if (size === 1) return [];
  const own = control.flatMap(({ name, cidrs }) =>
    cidrs.map((cidr) => addressOf(cidr) + (isLinkLocal(cidr) ? `%${name}` : '')),
  );
  if (loopback !== undefined) own.push(addressOf(loopback.cidrs[0]));
  if (own.length === 0) {
    const message = 'no network interface is up, not even loopback: run "ip link set lo up"';
    throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message);
  }
  if (settings.iface !== undefined || control.length === 0) return [...new Set(own)];
  return [own.some(isIPv6) ? '::' : '0.0.0.0'];
}

/** The port of one rank, which its transports share so that a narrow --port-range goes further. */
class Port {
  private static readonly ofContext: WeakMap<BtlContext, Port> = new WeakMap();
  readonly interfaces: HostInterfaces;
  readonly listener: Listener;
  /** The transports that are open, each with its finder once it has started. */
  readonly services: Map<Service, DialerFinder | undefined> = new Map();

  private constructor(private readonly context: BtlContext) {
    const found = chooseInterfaces(context.settings.iface);
    const local = context.settings.singleHost === true || context.size === 1;
    this.interfaces = local ? { ...found, data: [], control: [] } : found;
    const addresses = listeningAddresses(context, this.interfaces);
    this.listener = new Listener(context, listenInRange(addresses, context), {
      secretFor: () => context.secret(),
      greeted: (handshake, greeting) => this.greeted(handshake, greeting),
    });
  }

  static join(context: BtlContext, service: Service): Port {
    const port = Port.ofContext.get(context) ?? new Port(context);
    Port.ofContext.set(context, port);
    port.services.set(service, undefined);
    return port;
  }

  leave(service: Service): void {
    if (!this.services.delete(service) || this.services.size > 0) return;
    Port.ofContext.delete(this.context);
    this.listener.close();
  }

  private greeted(handshake: Handshake, greeting: Greeting): void {
    const { rank, size, incarnation, poller } = this.context;
    const { from, fromIncarnation } = greeting;
    if (greeting.to === rank && greeting.toIncarnation === incarnation && from < size && from !== rank) {
      const known = this.context.cardOf(from).incarnation;
      const find = fromIncarnation === known ? this.services.get(SERVICES[greeting.service]) : undefined;
      const dialer = find?.(from, greeting.channel);
      if (dialer !== undefined) return dialer.answer(handshake);
      // A restarted rank can be here before the news of it.
      if (fromIncarnation > known) handshake.sendNumber(NOT_NOW);
    }
    poller.unwatch(handshake.fd);
    sockets.close(handshake.fd);
  }
}

/** One transport's use of the IP network. */
export class Network {
  readonly address: NetworkAddress;
  private readonly port: Port;
  private readonly interfaces: HostInterfaces['data'];

  constructor(
    private readonly context: BtlContext,
    private readonly service: Service,
  ) {
    const stack = stackId();
    this.port = Port.join(context, service);
    this.interfaces = this.port.interfaces[service === 'tcp' ? 'data' : 'control'];
    this.address = { port: this.port.listener.port, stack, ...addressesOf(this.interfaces) };
  }

  /** Begins to accept peers. */
  start(find: DialerFinder): void {
    this.port.services.set(this.service, find);
    this.port.listener.start();
  }

  /** The same paths, in the same order, as the peer finds to this rank. */
  pathsTo(peer: number, remote: NetworkAddress): Path[] {
    const { port, stack, at } = remote;
    const { rank, hostId } = this.context;
    if (peer === rank) return [];
    // Machines cloned from one running image have the same stack id, but not the same addresses.
    const sameStack =
      stack === this.address.stack && String(at.toSorted()) === String(this.address.at.toSorted());
    if (!sameStack && this.context.cardOf(peer).hostId !== hostId) {
      return pathsBetween(this.interfaces, remote, port, rank < peer);
    }
    const { loopback } = this.port.interfaces;
    if (loopback === undefined) return [];
    const route = { address: addressOf(loopback.cidrs[0]), port, source: '', device: '' };
    return [{ device: loopback.name, routes: [route], direct: true }];
  }

  /** Both ends give a link the same `channel`. It is bound to the peer's present incarnation. */
  dialer(peer: number, channel: number, path: Path, events: DialerEvents): Dialer {
    const greeting = {
      service: SERVICES.indexOf(this.service),
      channel,
      from: this.context.rank,
      fromIncarnation: this.context.incarnation,
      to: peer,
      toIncarnation: this.context.cardOf(peer).incarnation,
    };
    return new Dialer(this.context, greeting, path, events);
  }

  /** Links are closed by their owners. */
  close(): void {
    this.port.leave(this.service);
  }
}
