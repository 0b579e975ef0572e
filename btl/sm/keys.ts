// Keys for put and get. Beside each ring is a table of the regions that its writer has opened to its reader.
// A key names a slot and its serial number, so no address travels in a frame, and a closed key opens nothing.
import { randomInt } from 'node:crypto';
import { constants } from 'node:os';
import { addressOf } from '../../lib/base/alloc.js';
import type { Region, Span } from '../btl.js';
import { fits, isIntact } from '../memory/copies.js';
import type { Doorbell } from './doorbell.js';
import { native } from './native.js';

const SLOTS = 512;
/** Sends can pile up without limit, so they may not take the slots that receives need. */
const SLOTS_KEPT_FOR_WRITES = 64;
const SLOT_BYTES = 32;
export const KEY_TABLE_BYTES = SLOTS * SLOT_BYTES;
const KEY_BYTES = 6;

// A slot is a state word, a word that a writer sets, then two doubles. Slot 0 describes the table: its word is set by a reader
// that may not copy, and its address is the writer's witness page.
const SLOT_WORDS = SLOT_BYTES / 4;
const SLOT_DOUBLES = SLOT_BYTES / 8;
const TOUCHED = 1;
const ADDRESS = 1;
const LENGTH = 2;

// A state is a serial number, with one of these in its low bits.
const CLOSED = 0;
const READABLE = 1;
const WRITABLE = 2;
const BEING_WRITTEN = 3;
const SERIAL_MASK = 0x3ffffffc;

class KeyTable {
  protected readonly states: Int32Array;
  protected readonly doubles: Float64Array;

  constructor(segment: ArrayBuffer) {
    const at = segment.byteLength - KEY_TABLE_BYTES;
    this.states = new Int32Array(segment, at);
    this.doubles = new Float64Array(segment, at);
  }
}

class Slot implements Region {
  readonly key: Uint8Array = new Uint8Array(KEY_BYTES);

  constructor(
    private readonly table: LocalRegions,
    readonly index: number,
    readonly state: number,
    /** Keeps the memory from being collected. */
    readonly bytes: Uint8Array,
  ) {
    for (let i = 0; i < 4; i++) this.key[i] = state >> (8 * i);
    this.key[4] = index;
    this.key[5] = index >> 8;
  }

  close(): boolean {
    return this.table.revoke(this);
  }

  untouched(): boolean {
    return this.table.untouched(this);
  }
}

/** The regions that this process has opened to one peer. */
export class LocalRegions extends KeyTable {
  private readonly slots: (Slot | undefined)[] = [undefined];
  private readonly free: number[] = [];
  // A random start keeps the keys of an earlier incarnation from fitting.
  private serial: number = randomInt(SERIAL_MASK);
  private closing: boolean = false;

  /** @param trusted Whether the peer may learn an address in this process. */
  constructor(
    segment: ArrayBuffer,
    private readonly doorbell: Doorbell,
    trusted: boolean,
  ) {
    super(segment);
    if (trusted) this.doubles[ADDRESS] = native.witness();
  }

  expose(span: Span, write: boolean): Region | undefined {
    const room = SLOTS - this.slots.length + this.free.length;
    if (this.states[0] !== 0 || room <= (write ? 0 : SLOTS_KEPT_FOR_WRITES)) return undefined;
    if (!isIntact(span)) return undefined;
    const index = this.free.pop() ?? this.slots.length;
    this.serial = (this.serial + 4) & SERIAL_MASK;
    const slot = new Slot(this, index, this.serial | (write ? WRITABLE : READABLE), span.bytes);
    this.doubles[index * SLOT_DOUBLES + ADDRESS] = addressOf(span.bytes, span.offset, span.length);
    this.doubles[index * SLOT_DOUBLES + LENGTH] = span.length;
    this.states[index * SLOT_WORDS + TOUCHED] = 0;
    Atomics.store(this.states, index * SLOT_WORDS, slot.state);
    return (this.slots[index] = slot);
  }

  untouched({ index }: Slot): boolean {
    return this.states[index * SLOT_WORDS + TOUCHED] === 0;
  }

  revoke(slot: Slot): boolean {
    if (this.slots[slot.index] !== slot) return true;
    const found = Atomics.compareExchange(this.states, slot.index * SLOT_WORDS, slot.state, CLOSED);
    // A killed writer never gives its claim back, but its socket closes only after its last write.
    if (found === (slot.state | BEING_WRITTEN) && this.doorbell.peerIsThere()) return false;
    this.slots[slot.index] = undefined;
    this.free.push(slot.index);
    this.closeDoorbellIfUnused();
    return true;
  }

  /** Revokes every key, and closes the doorbell once no write is under way. */
  close(): void {
    for (const slot of this.slots) slot?.close();
    this.closing = true;
    this.closeDoorbellIfUnused();
  }

  private closeDoorbellIfUnused(): void {
    if (this.closing && this.free.length === this.slots.length - 1) this.doorbell.close();
  }
}

/** The regions that one peer has opened to this process. */
export class RemoteRegions extends KeyTable {
  private forbidden: boolean = false;

  /** @param pid The peer's, in this pid namespace; 0 if no copy is to be tried. */
  constructor(
    segment: ArrayBuffer,
    private readonly pid: number,
  ) {
    super(segment);
    if (pid === 0 || this.doubles[ADDRESS] === 0) this.forbid();
  }

  /** Whether the bytes were copied, or undefined if the system does not allow it. */
  copy(span: Span, key: Uint8Array, keyOffset: number, write: boolean): boolean | undefined {
    if (this.forbidden) return undefined;
    const state = key[0] | (key[1] << 8) | (key[2] << 16) | (key[3] << 24);
    const index = key[4] | (key[5] << 8);
    if (key.length !== KEY_BYTES || index === 0 || index >= SLOTS || !isIntact(span)) return false;
    if ((state & ~SERIAL_MASK) !== (write ? WRITABLE : READABLE)) return false;

    const { states } = this;
    const at = index * SLOT_WORDS;
    const during = write ? state | BEING_WRITTEN : state;
    if (Atomics.compareExchange(states, at, state, during) !== state) return false;
    if (write) states[at + TOUCHED] = 1;
    const error = this.copyRegion(index, span, keyOffset, write);
    // The owner does not wait for a reader, so a read counts only if the key outlived it.
    const stillOpen = Atomics.compareExchange(states, at, during, state) === during;

    const { EPERM, EACCES, ENOSYS } = constants.errno;
    if (error !== -EPERM && error !== -EACCES && error !== -ENOSYS) return error === 0 && stillOpen;
    this.forbid();
    return undefined;
  }

  private copyRegion(index: number, span: Span, keyOffset: number, write: boolean): number {
    const { doubles } = this;
    if (!fits(keyOffset, span.length, doubles[index * SLOT_DOUBLES + LENGTH])) return -constants.errno.EFAULT;
    const remote = doubles[index * SLOT_DOUBLES + ADDRESS] + keyOffset;
    return native.copy(this.pid, doubles[ADDRESS], remote, span.bytes, span.offset, span.length, write);
  }

  /** Also tells the peer, which then stops offering keys. */
  private forbid(): void {
    this.forbidden = true;
    this.states[0] = 1;
  }
}
