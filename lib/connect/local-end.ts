import type { Btl, Card } from '../../btl/btl.js';
import { showName } from '../../btl/net/control.js';
import type { TetheredContext } from '../../btl/net/tethered.js';
import { identifyHost } from '../runtime/cards.js';
import type { Hub } from '../runtime/hub.js';
import { openTransports } from '../runtime/transports.js';
import type { Settings } from '../settings/table.js';
import type { Lifeline } from './lifeline.js';

/** This process's end of one connection: its transports and its card. */
export class LocalEnd {
  readonly rank: number;
  readonly peer: number;
  /** Such as "the connection with 10.0.0.7:41022". */
  readonly name: string;
  readonly btls: readonly Btl[];
  readonly card: Card;
  /** Set before the transports start. */
  peerCard: Card = undefined!;

  constructor(
    { poller, timers }: Hub,
    readonly lifeline: Lifeline,
    readonly settings: Settings,
  ) {
    const rank = (this.rank = lifeline.bound === undefined ? 1 : 0);
    this.peer = 1 - rank;
    this.name = `the connection with ${showName(lifeline.remote)}`;
    const identity = { ...identifyHost(), incarnation: 0 };
    const context: TetheredContext = {
      ...{ ...identity, rank, size: 2, settings, poller, timers, guarded: true, tether: lifeline },
      secret: () => lifeline.secret,
      cardOf: (peer) => (peer === rank ? this.card : this.peerCard),
      warn: (message) => this.warn(message),
    };
    this.btls = openTransports(context);
    const addresses = Object.fromEntries(this.btls.map(({ name, address }) => [name, address]));
    this.card = { ...identity, addresses };
  }

  warn(message: string): void {
    console.error(`hawser: ${this.name}: ${message}`);
  }

  close(): void {
    for (const btl of this.btls) btl.close();
  }
}
