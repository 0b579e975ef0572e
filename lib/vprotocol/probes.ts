import type { Operation } from '../pml/operation.js';
import type { Envelope } from '../pml/pml.js';
import { keyOf, laneOf } from './digest.js';
import type { LoggedEvent } from './events.js';
import type { Peers } from './peers.js';

export function valuesOf({ peer, stamp, tag, length, signature }: Envelope): number[] {
  return [peer, stamp, tag, length, signature];
}

export function envelopeOf({ values: [peer, stamp, tag, length, signature] }: LoggedEvent): Envelope {
  return { peer, stamp, tag, length, signature };
}

/**
 * Replayed probes. The log gives the envelope, since a receive may take the message first this time, or a checkpoint
 * may cover it. Each still waits for its message, which the program is entitled to find once the replay is over.
 */
export class Probes {
  /** By the message that they wait for. */
  private readonly waiting: Map<string, Operation[]> = new Map();

  constructor(private readonly peers: Peers) {}

  completeOnArrival(operation: Operation, context: number, { peer, stamp }: Envelope): Operation {
    const number = Math.floor(stamp / 2);
    const key = keyOf(peer, context, number);
    if (this.peers.of(peer).inbox.lane(laneOf(context)).has(number)) operation.complete();
    else if (this.waiting.has(key)) this.waiting.get(key)!.push(operation);
    else this.waiting.set(key, [operation]);
    return operation;
  }

  arrived(peer: number, context: number, number: number): void {
    if (this.waiting.size === 0) return;
    const key = keyOf(peer, context, number);
    const operations = this.waiting.get(key);
    this.waiting.delete(key);
    for (const operation of operations ?? []) operation.complete();
  }
}
