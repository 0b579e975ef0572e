import type { Btl } from '../../btl/btl.js';
import type { Poller } from '../base/poller.js';
import type { Timers } from '../base/timers.js';
import { Boards } from '../board/boards.js';
import type { Bootstrap } from '../bootstrap/bootstrap.js';
import { connectBootstrap } from '../bootstrap/index.js';
import { Sharing } from '../comm/stack.js';
import type { RealEngine } from '../engine/real-engine.js';
import { readSettings, type Settings } from '../settings/table.js';
import type { Environment } from './build-stack.js';
import { Cards } from './cards.js';
import { Hub } from './hub.js';
import { openTransports } from './transports.js';

/** This process as a rank: its bootstrap and its transports. */
export class LocalRank {
  private readonly hub: Hub = Hub.open();
  readonly poller: Poller = this.hub.poller;
  readonly timers: Timers = this.hub.timers;
  readonly bootstrap: Bootstrap = connectBootstrap(this.poller);
  // Read after the bootstrap, which may set variables.
  readonly settings: Settings = readSettings(process.env);
  readonly cards: Cards = new Cards(this.bootstrap, this.settings);
  readonly btls: readonly Btl[];

  /** The ranks that have been killed, and whose next processes have yet to join. */
  readonly restarting: Set<number> = new Set();

  constructor() {
    const { bootstrap, cards, settings, poller, timers } = this;
    const { rank, size, incarnation } = bootstrap;
    const warn = (message: string): void => this.warn(message);
    const secret = (): Uint8Array => bootstrap.secret();
    const { host, hostId } = cards;
    this.btls = openTransports({
      rank,
      size,
      incarnation,
      host,
      hostId,
      settings,
      poller,
      timers,
      secret,
      warn,
      cardOf: (peer) => cards.of(peer),
    });
  }

  /** Meets the other ranks. */
  async join(): Promise<void> {
    const { bootstrap, btls, settings } = this;
    const addresses = Object.fromEntries(btls.map(({ name, address }) => [name, address]));
    // Faults are injected into messages, and a trace is made of them.
    this.cards.publish(addresses, 'sm' in addresses && !settings.faults && settings.trace === undefined);
    await new Promise<void>((resolve, reject) =>
      bootstrap.fence((error) => (error ? reject(error) : resolve())),
    ).finally(this.hub.engine.hold());
  }

  /** What `buildStack` needs of a real process. */
  environment(): Environment<RealEngine> {
    const { bootstrap, btls, cards, hub, settings, timers } = this;
    hub.limitSpin(settings, () => {
      const hosts = bootstrap.hostMap();
      return hosts.filter((host) => host === hosts[bootstrap.rank]).length;
    });
    const boards = new Boards(hub.spin, (peer) => cards.of(peer).boards);
    return {
      ...{ rank: bootstrap.rank, size: bootstrap.size, btls, timers, firstSequence: 0 },
      boards: cards.of(bootstrap.rank).boards ? boards : undefined,
      credit: settings.credit,
      giveUpMs: settings.giveUp * 1000,
      synchronousSends: settings.synchronousSends,
      callSites: settings.callSites,
      operator: hub.operator,
      hostMap: () => bootstrap.hostMap(),
      sharingWith: (peer) => this.sharingWith(peer),
      warn: (message) => this.warn(message),
      isRestarting: (peer) => this.restarting.has(peer),
      incarnationOf: (peer) => cards.of(peer).incarnation,
      engineFor: (pml) => {
        hub.engine.progress.admitJob(btls, boards, pml);
        return hub.engine;
      },
    };
  }

  warn(message: string): void {
    const line = `hawser: rank ${this.bootstrap.rank}: ${message}`;
    if (this.bootstrap.warn === undefined) console.error(line);
    else this.bootstrap.warn(line);
  }

  close(): void {
    for (const btl of this.btls) btl.close();
    this.bootstrap.close();
    this.hub.release();
  }

  private sharingWith(peer: number): Sharing {
    const { bootstrap, cards, settings } = this;
    const pair = [cards.of(bootstrap.rank), cards.of(peer)];
    if (pair[0].hostId !== pair[1].hostId) return Sharing.None;
    // Faults are injected into rails.
    return !settings.faults && pair.every(({ addresses }) => 'sm' in addresses)
      ? Sharing.Access
      : Sharing.Mapping;
  }
}
