import type { Operation } from '../pml/operation.js';
import type { Envelope } from '../pml/pml.js';
import { laneOf } from './digest.js';
import type { LoggedEvent } from './events.js';
import type { InLane } from './inbox.js';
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
  private waiting: { operation: Operation; lane: InLane; number: number }[] = [];

  constructor(private readonly peers: Peers) {}

  completeOnArrival(operation: Operation, context: number, { peer, stamp }: Envelope): Operation {
    const lane = this.peers.of(peer).inbox.lane(laneOf(context));
    this.waiting.push({ operation, lane, number: Math.floor(stamp / 2) });
    this.check();
    return operation;
  }

  check(): void {
    if (this.waiting.length === 0) return;
    const all = this.waiting;
    this.waiting = all.filter(({ lane, number }) => !lane.has(number));
    for (const { operation, lane, number } of all) if (lane.has(number)) operation.complete();
  }
}
