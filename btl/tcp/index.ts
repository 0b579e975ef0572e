// The tcp transport: one rail for each pair of interfaces that may join two ranks.
import { messageOf } from '../../lib/base/errors.js';
import type { Settings } from '../../lib/settings/table.js';
import type { Btl, BtlContext, BtlModule, BtlReport, RailSink } from '../btl.js';
import { Network, type NetworkAddress, offerTcpService } from '../net/index.js';
import { chooseInterfaces, linkSpeed } from '../net/interfaces.js';
import { isTethered, type TetheredAddress, TetheredNetwork } from '../net/tethered.js';
import { Activity } from './activity.js';
import { type RailHost, TcpRail } from './rail.js';
import { tcpRecord } from './record.js';

class TcpBtl implements Btl {
  readonly name: string = 'tcp';
  readonly address: NetworkAddress | TetheredAddress;
  readonly shared: Activity | undefined;
  private readonly network: Network | TetheredNetwork;
  private readonly activity: Activity;
  private readonly rails: Map<number, TcpRail[]> = new Map();
  private host: RailHost | undefined = undefined;

  constructor(private readonly context: BtlContext) {
    const { poller, timers, guarded } = context;
    this.network = isTethered(context) ? new TetheredNetwork(context) : new Network(context, 'tcp');
    this.address = this.network.address;
    this.shared = guarded ? Activity.shared(poller, timers) : undefined;
    this.activity = this.shared ?? new Activity(poller, timers);
  }

  start(sink: RailSink): void {
    this.host = {
      poller: this.context.poller,
      network: this.network,
      activity: this.activity,
      sink,
      // So every send that has credit also has room.
      backlogBytes: this.context.settings.credit,
    };
    this.network.start((peer, channel) => this.railsTo(peer).at(channel)?.dialer);
    offerTcpService(this.context, (peer) => this.railsTo(peer).some(({ down }) => !down));
  }

  railsTo(peer: number): readonly TcpRail[] {
    const known = this.rails.get(peer);
    if (known !== undefined) return known;
    if (this.host === undefined) throw new Error('tcp has not been started');
    const address = this.context.cardOf(peer).addresses.tcp as NetworkAddress | undefined;
    // Looking up a card may run the poller, and so accept that very peer.
    const rails = this.rails.get(peer) ?? [];
    if (rails.length > 0) return rails;
    for (const path of address === undefined ? [] : this.network.pathsTo(peer, address)) {
      const record = tcpRecord(this.context.settings, path.device, path.direct);
      rails.push(new TcpRail(this.host, peer, record, path, rails));
    }
    this.rails.set(peer, rails);
    return rails;
  }

  forget(peer: number): void {
    for (const rail of this.rails.get(peer) ?? []) rail.close();
    this.rails.delete(peer);
  }

  poll(): number {
    if (this.shared === undefined) return this.activity.poll();
    return [...this.rails.values()].flat().reduce((events, rail) => events + rail.poll(), 0);
  }

  /** Every socket is always in the poller. */
  arm(): boolean {
    return true;
  }

  disarm(): void {}

  close(): void {
    for (const peer of this.rails.keys()) this.forget(peer);
    this.network.close();
  }
}

function describe(settings: Settings): BtlReport {
  let found;
  try {
    found = chooseInterfaces(settings.iface);
  } catch (error) {
    return { unusable: messageOf(error), devices: [], problems: [] };
  }
  const { loopback, data } = found;
  const devices = [...(loopback === undefined ? [] : [loopback]), ...data].map(({ name, cidrs, carrier }) => {
    const speed = linkSpeed(name);
    const details = {
      addresses: cidrs,
      ...(!carrier && { carrier: 'none' }),
      ...(speed !== undefined && { speed: `${speed} Mbit/s` }),
    };
    return { name, record: tcpRecord(settings, name, true), details };
  });
  const noLoopback = {
    problem: 'loopback is down, so tcp cannot join ranks of this host',
    cure: 'ip link set lo up',
  };
  return {
    unusable: devices.length === 0 ? `no network interface is up: run "${noLoopback.cure}"` : undefined,
    devices,
    problems: loopback === undefined && devices.length > 0 ? [noLoopback] : [],
  };
}

export const tcpModule: BtlModule = {
  version: 1,
  name: 'tcp',
  guarded: true,
  open: (context) => new TcpBtl(context),
  describe,
};
