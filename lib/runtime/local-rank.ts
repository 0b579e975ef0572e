import { performance } from 'node:perf_hooks';
import type { Btl } from '../../btl/btl.js';
import { nativeModule } from '../base/addon.js';

import { createPoller } from '../base/epoll.js';
import type { Poller } from '../base/poller.js';
import { Timers } from '../base/timers.js';
import { Boards } from '../board/boards.js';
import type { Bootstrap } from '../bootstrap/bootstrap.js';
import { connectBootstrap } from '../bootstrap/index.js';
import { Sharing } from '../comm/stack.js';
import { Progress } from '../engine/progress.js';
import { RealEngine } from '../engine/real-engine.js';
import { type Scheduler, SpinPolicy } from '../engine/spin-policy.js';

import { readSettings, type Settings } from '../settings/table.js';
import type { Environment } from './build-stack.js';
import { Cards } from './cards.js';
import { cpuQuota } from '../base/cpu-quota.js';
import { openTransports } from './transports.js';

const scheduler = nativeModule<Scheduler>('scheduler');

function now(): number {
  return performance.now();
}

/** This process as a rank: its bootstrap and its transports. */
export class LocalRank {
  readonly poller: Poller = createPoller();
  readonly timers: Timers = new Timers(now);
  readonly bootstrap: Bootstrap = connectBootstrap(this.poller);
  // Read after the bootstrap, which may set variables.
  readonly settings: Settings = readSettings(process.env);
  readonly cards: Cards = new Cards(this.bootstrap, this.settings);
  readonly btls: readonly Btl[];

  /** The ranks that have been killed, and whose next processes have yet to join. */
  readonly restarting: Set<number> = new Set();
  private wake: () => void = () => this.poller.wait(0);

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
    const { bootstrap, btls, poller, settings } = this;
    const addresses = Object.fromEntries(btls.map(({ name, address }) => [name, address]));
    // Faults are injected into messages, and a trace is made of them.
    this.cards.publish(addresses, 'sm' in addresses && !settings.faults && settings.trace === undefined);
    poller.attach(() => this.wake());
    poller.keepAlive(true);
    await new Promise<void>((resolve, reject) =>
      bootstrap.fence((error) => (error ? reject(error) : resolve())),
    ).finally(() => poller.keepAlive(false));
  }

  /** What `buildStack` needs of a real process. */
  environment(): Environment<RealEngine> {
    const { bootstrap, btls, cards, poller, settings, timers } = this;
    const spin = new SpinPolicy(this.spinMs(), now, scheduler);
    const boards = new Boards(spin, (peer) => cards.of(peer).boards);
    return {
      ...{ rank: bootstrap.rank, size: bootstrap.size, btls, timers, firstSequence: 0 },
      boards: cards.of(bootstrap.rank).boards ? boards : undefined,
      credit: settings.credit,
      giveUpMs: settings.giveUp * 1000,
      synchronousSends: settings.synchronousSends,
      callSites: settings.callSites,
      hostMap: () => bootstrap.hostMap(),
      sharingWith: (peer) => this.sharingWith(peer),
      warn: (message) => this.warn(message),
      isRestarting: (peer) => this.restarting.has(peer),
      incarnationOf: (peer) => cards.of(peer).incarnation,
      engineFor: (pml) => {
        const engine = new RealEngine(new Progress(btls, boards, pml, poller, timers), spin);
        this.wake = () => engine.wake();
        return engine;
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
    this.poller.close();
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

  // Spinning under a CPU quota spends the time that the other ranks need, and no yield shows it.
  private spinMs(): number | undefined {
    if (this.settings.spin !== undefined) return this.settings.spin / 1000;
    const quota = cpuQuota();
    if (quota === Infinity) return undefined;
    const hosts = this.bootstrap.hostMap();
    return hosts.filter((host) => host === hosts[this.bootstrap.rank]).length > quota ? 0 : undefined;
  }
}
