// The one message that a ring's writer sends with the ring's descriptor. It needs no answer.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { ringFootprint, type RingShape } from '../memory/ring.js';
import { KEY_TABLE_BYTES } from './keys.js';

/** What a rank puts on its card. */
export interface SmAddress {
  /** Of its listener. Random, so it differs for every rank and incarnation. */
  readonly name: string;
  readonly uid: number;
  readonly pid: number;
  /** The pid namespace in which `pid` holds. */
  readonly pidNs: number;
}

/** A card must not send a ring to some other program's socket. */
export function isListenerName(name: unknown): boolean {
  return typeof name === 'string' && /^hawser-[\w-]{16}$/.test(name);
}

export interface Hello extends RingShape {
  readonly from: number;
  readonly fromIncarnation: number;
  readonly to: number;
  readonly toIncarnation: number;
}

const FIELDS = ['from', 'fromIncarnation', 'to', 'toIncarnation', 'ringBytes', 'maxPayload'] as const;
const BODY_BYTES = 4 * FIELDS.length;
export const HELLO_BYTES = BODY_BYTES + 32;

/** A segment is a ring, then a table of keys. */
export function segmentBytes(shape: RingShape): number {
  return ringFootprint(shape) + KEY_TABLE_BYTES;
}

function sign(body: Uint8Array, secret: Uint8Array, listener: string): Buffer {
  return createHmac('sha256', secret).update(listener).update(body).digest();
}

export function encodeHello(hello: Hello, secret: Uint8Array, listener: string): Buffer {
  const body = Buffer.from(Uint32Array.from(FIELDS, (field) => hello[field]).buffer);
  return Buffer.concat([body, sign(body, secret, listener)]);
}

/** Undefined unless a rank of this job wrote it for this listener, and the ring's shape is a possible one. */
export function decodeHello(bytes: Uint8Array, secret: Uint8Array, listener: string): Hello | undefined {
  if (bytes.length !== HELLO_BYTES) return undefined;
  const body = Uint8Array.from(bytes.subarray(0, BODY_BYTES));
  if (!timingSafeEqual(bytes.subarray(BODY_BYTES), sign(body, secret, listener))) return undefined;
  const [from, fromIncarnation, to, toIncarnation, ringBytes, maxPayload] = new Uint32Array(body.buffer);
  if (!Number.isInteger(Math.log2(ringBytes)) || ringBytes < 2 ** 13 || ringBytes > 2 ** 26) return undefined;
  if (maxPayload > ringBytes / 4) return undefined;
  return { from, fromIncarnation, to, toIncarnation, ringBytes, maxPayload };
}
