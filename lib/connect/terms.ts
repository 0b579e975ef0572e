// What the two ends tell each other as a connection opens. Nothing in it is believed before it is checked.
//
//   < terms, or a refusal      terms and card >      < card and party      ready >
import type { Card } from '../../btl/btl.js';
import type { Protocol } from '../../btl/net/control.js';
import { WIRE_VERSION } from '../pml/wire.js';
import { parseFaults } from '../settings/faults.js';
import type { Settings } from '../settings/table.js';

export const PROTOCOL: Protocol = { service: 'connection', version: WIRE_VERSION, maxMessageBytes: 2 ** 14 };

/** A control message, whose fields may hold anything. */
export type Heard = Readonly<Record<string, unknown>>;

/** The settings that both ends must run with. */
export interface Terms {
  readonly credit: number;
  readonly faults: boolean;
  readonly synchronousSends: boolean;
}

export function fieldsOf(value: unknown): Heard {
  return typeof value === 'object' && value !== null ? (value as Heard) : {};
}

export function termsOf({ credit, faults, synchronousSends }: Settings): Terms {
  return { credit, faults: faults !== undefined, synchronousSends };
}

/** This end's settings, changed so that the other end's come out the same. */
export function settle(own: Settings, terms: unknown): Settings {
  const { credit, faults, synchronousSends } = fieldsOf(terms);
  if (!Number.isInteger(credit) || (credit as number) < 0) throw new Error('its terms are malformed');
  return {
    ...own,
    credit: Math.min(own.credit, credit as number),
    // Rails with faults are acknowledged and summed, even where none is injected.
    faults: own.faults ?? (faults === true ? parseFaults('seed=1') : undefined),
    synchronousSends: own.synchronousSends && synchronousSends === true,
  };
}

/** Each transport checks its own address. */
export function cardIn(value: unknown): Card {
  const { host, hostId, addresses } = fieldsOf(value);
  if (typeof host !== 'string' || typeof hostId !== 'string') throw new Error('its card is malformed');
  return { host: printable(host), hostId, incarnation: 0, addresses: fieldsOf(addresses) };
}

/** A peer's text, fit for a line on a terminal. */
export function printable(text: unknown): string {
  return typeof text === 'string' ? text.slice(0, 400).replace(/\p{C}/gu, '?') : 'no reason given';
}
