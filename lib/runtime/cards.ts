import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Card } from '../../btl/btl.js';
import { HawserError } from '../base/errors.js';
import type { Bootstrap } from '../bootstrap/bootstrap.js';
import { WIRE_VERSION } from '../pml/wire.js';
import type { Settings } from '../settings/table.js';

interface PublishedCard extends Card {
  /** What two ranks must agree on to understand each other. */
  readonly wire: string;
  /** Whether its collectives may go through shared memory. */
  readonly boards: boolean;
}

export function identifyHost(): Pick<Card, 'host' | 'hostId'> {
  const host = hostname();
  const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').slice(0, 13);
  return { host, hostId: `${boot}/${readlinkSync('/proc/self/ns/net').replace(/\D/g, '')}/${host}` };
}

/** This rank's card, and the others' as they are needed. */
export class Cards {
  readonly host: string;
  readonly hostId: string;
  private readonly wire: string;
  private readonly known: Map<number, PublishedCard> = new Map();

  constructor(
    private readonly bootstrap: Bootstrap,
    { credit, faults, recover, synchronousSends }: Settings,
  ) {
    ({ host: this.host, hostId: this.hostId } = identifyHost());
    const modes = [faults && 'faults', recover && 'recover', synchronousSends && 'synchronous-sends'];
    this.wire = [`v${WIRE_VERSION} credit=${credit}`, ...modes.filter(Boolean)].join(' ');
  }

  publish(addresses: Card['addresses'], boards: boolean): void {
    const { host, hostId, wire, bootstrap } = this;
    const card: PublishedCard = { host, hostId, incarnation: bootstrap.incarnation, addresses, wire, boards };
    this.known.set(bootstrap.rank, card);
    bootstrap.publish(JSON.stringify(card));
  }

  of(rank: number): PublishedCard {
    const known = this.known.get(rank);
    if (known !== undefined) return known;
    const card = JSON.parse(this.bootstrap.lookup(rank)) as PublishedCard;
    if (card.wire !== this.wire) {
      const problem = `rank ${rank} on ${card.host} runs with "${card.wire}" and this rank with "${this.wire}"`;
      throw new HawserError(
        'HAWSER_INVALID_SETTING',
        `rank ${this.bootstrap.rank}: ${problem}; these must be the same on every rank`,
      );
    }
    this.known.set(rank, card);
    return card;
  }

  forget(rank: number): void {
    this.known.delete(rank);
  }
}
