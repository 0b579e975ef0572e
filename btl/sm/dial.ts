import { constants } from 'node:os';
import { sockets } from '../../lib/base/sockets.js';
import type { BtlContext, Card } from '../btl.js';
import type { RingShape } from '../memory/ring.js';
import { Doorbell } from './doorbell.js';
import { encodeHello, segmentBytes, type SmAddress } from './hello.js';
import { LocalRegions } from './keys.js';
import { native } from './native.js';

/** A ring that has been handed to a peer. */
export interface Departure {
  readonly segment: ArrayBuffer;
  readonly doorbell: Doorbell;
  readonly regions: LocalRegions;
  /** The peer's, in this pid namespace, or 0. */
  readonly pid: number;
}

/** Once a rank has died, anyone can listen under its name. */
function isListener(found: { pid: number; uid: number }, expected: SmAddress, own: SmAddress): boolean {
  return found.uid === own.uid && (expected.pidNs !== own.pidNs || found.pid === expected.pid);
}

/**
 * Makes a ring and queues it at the peer's listener, where it outlives this process.
 * Returns a negative errno on failure, which is ECONNREFUSED when the peer is gone.
 */
export function dial(
  context: BtlContext,
  own: SmAddress,
  peer: number,
  card: Card,
  shape: RingShape,
  rung: () => void,
): Departure | number {
  const address = card.addresses.sm as SmAddress;
  const fd = sockets.connectUnix(address.name);
  if (fd < 0) return fd;
  const fail = (errno: number): number => {
    sockets.close(fd);
    return errno;
  };
  const listener = native.peer(fd);
  if (!isListener(listener, address, own)) return fail(-constants.errno.ECONNREFUSED);

  const memory = native.createSegment(segmentBytes(shape));
  if (memory < 0) return fail(memory);
  try {
    const segment = native.mapSegment(memory, segmentBytes(shape));
    if (typeof segment === 'number') return fail(segment);
    const doorbell = new Doorbell(fd, context.poller, rung);
    const regions = new LocalRegions(segment, doorbell, !context.guarded);
    const ranks = {
      from: context.rank,
      fromIncarnation: context.incarnation,
      to: peer,
      toIncarnation: card.incarnation,
    };
    const hello = encodeHello({ ...shape, ...ranks }, context.secret(), address.name);
    const sent = native.offer(fd, hello, 0, hello.length, memory);
    if (sent >= 0) return { segment, doorbell, regions, pid: listener.pid };
    doorbell.close();
    return sent;
  } finally {
    sockets.close(memory);
  }
}
