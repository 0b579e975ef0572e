import {
  Opcode,
  type QueuePair,
  type RdmaPath,
  type Registration,
  type WorkRequest,
} from '../../../btl/one-sided.js';
import { NO_BYTES } from '../../base/bytes.js';
import { Chain } from '../../base/chain.js';
import type { Traffic } from '../../bml/lane.js';
import type { Stack } from '../../comm/stack.js';
import { convertorOf, duplicate } from '../../data/convertor.js';
import { FETCH_BYTES, SHORT_BYTES } from '../operands.js';
import { type Access, NOWHERE } from './access.js';
import { type Stage, STAGE_BYTES, type Staging, type Starved } from './staging.js';

export const DEPTH = 128;
export const ATOMIC_BYTES = 8;
const MOST_STAGED_PIECE = STAGE_BYTES / 2;
/** Enough to keep a link busy, and all that a stalled one can hold. */
const MOST_STAGED_BYTES = 4 * STAGE_BYTES;
/** Each may hold a registration of its own. */
const MOST_IN_PLACE = 16;

/** What one work request moves of an access. */
class Piece implements WorkRequest {
  opcode: Opcode = Opcode.Read;
  local: Registration = undefined!;
  localOffset: number = 0;
  key: Uint8Array = NO_BYTES;
  keyOffset: number = 0;
  length: number = 0;
  access: Access = undefined!;
  /** Undefined if it is in place. */
  stage: Stage | undefined = undefined;
  last: boolean = false;
}

/** Whether its data is good only during its call. */
function isFleeting({ opcode, data }: Access): boolean {
  return opcode !== Opcode.Read && data.length <= SHORT_BYTES;
}

/** The accesses on one queue pair, which it cuts into work requests and posts in order. */
export class Pipeline implements Starved {
  /** Changes whenever a request completes. */
  progress: number = 0;
  private readonly accesses: Chain<Access> = new Chain();
  /** The first that has more to post. */
  private waiting: Access | undefined = undefined;
  private readonly pieces: Piece[] = [];
  private oldest: number = 0;
  private outstanding: number = 0;
  private stagedBytes: number = 0;
  private inPlace: number = 0;
  private readonly traffic: Traffic;

  constructor(
    private readonly stack: Stack,
    private readonly path: RdmaPath,
    private readonly pair: QueuePair,
    private readonly staging: Staging,
  ) {
    this.traffic = stack.tap.bml.trafficOf(path.adapter.btl, path.adapter.name);
  }

  get idle(): boolean {
    return this.accesses.first === undefined;
  }

  get full(): boolean {
    return this.outstanding === DEPTH || this.waiting !== undefined;
  }

  add(access: Access): void {
    if (access.length >= this.path.inPlaceBytes && !isFleeting(access)) this.pinIfWorthwhile(access);
    this.accesses.push(access);
    if (this.waiting === undefined) {
      this.waiting = access;
      this.advance();
    }
    if (access.posted < access.length && isFleeting(access)) access.data = duplicate(access.data);
  }

  advance(): void {
    for (let access; (access = this.waiting) !== undefined && this.outstanding < DEPTH;) {
      const piece = (this.pieces[(this.oldest + this.outstanding) % DEPTH] ??= new Piece());
      if (!this.cut(access, piece)) return;
      piece.access = access;
      piece.key = access.key;
      piece.keyOffset = access.offset + access.posted;
      access.posted = access.detached ? access.length : access.posted + piece.length;
      piece.last = access.posted === access.length;
      if (piece.last) this.waiting = access.next;
      this.outstanding++;
      if (access.data !== NOWHERE) this.count(piece);
      this.pair.post(piece);
    }
  }

  completed(): void {
    const piece = this.pieces[this.oldest];
    const { access, stage, localOffset, length, last } = piece;
    const { data } = access;
    if (stage === undefined || access.opcode === Opcode.Read) access.detached ||= !data.intact();
    if (stage !== undefined && access.opcode === Opcode.Read && !access.detached)
      data.unpack(piece.keyOffset - access.offset, stage.bytes, localOffset, length);
    this.progress = (this.progress + 1) & 0xfffffff;
    this.retire(piece);
    if (last) {
      this.accesses.remove(access);
      access.unpin?.();
      access.origin.finished(access, stage?.bytes, localOffset);
    }
    this.staging.feedStarved();
    if (this.waiting !== undefined) this.advance();
  }

  /** Call once the queue pair is closed. Gives the accesses that are not complete. */
  dismantle(): Access[] {
    while (this.outstanding > 0) {
      const piece = this.pieces[this.oldest];
      const { access, stage, localOffset, length } = piece;
      if (access.opcode === Opcode.Write && isFleeting(access))
        access.data = convertorOf(stage!.bytes.slice(localOffset, localOffset + length));
      this.retire(piece);
    }
    this.waiting = undefined;
    this.staging.feedStarved();
    const accesses = this.accesses.toArray();
    for (const { unpin } of accesses) unpin?.();
    return accesses;
  }

  private pinIfWorthwhile(access: Access): void {
    const { opcode, data, length } = access;
    if (opcode > Opcode.Read || data.buffer === undefined || !data.runsAverage(this.path.inPlaceBytes))
      return;
    if (this.path.adapter.registrationPays(data.spanAt(0, length)))
      access.unpin = this.stack.tap.pin(data.buffer);
  }

  /** Fills in the local side of the access's next piece. False if it has to wait. */
  private cut(access: Access, piece: Piece): boolean {
    const { opcode, data, posted } = access;
    const left = access.length - posted;
    access.detached ||= !data.intact();
    // It still has to complete after the pieces before.
    if (access.detached) return this.stage(piece, Opcode.Read, 1);
    if (access.unpin !== undefined) {
      if (this.inPlace === MOST_IN_PLACE) return false;
      if (this.register(access, piece, Math.min(left, this.path.maxBytes))) return true;
    }
    const length = opcode > Opcode.Read ? ATOMIC_BYTES : Math.min(left, MOST_STAGED_PIECE) | 0;
    if (!this.stage(piece, opcode, length)) return false;
    if (opcode !== Opcode.Read)
      data.pack(
        posted,
        piece.stage!.bytes,
        piece.localOffset,
        opcode === Opcode.CompareSwap ? FETCH_BYTES : length,
      );
    return true;
  }

  private register({ opcode, data, posted }: Access, piece: Piece, most: number): boolean {
    const { bytes, offset, length } = data.spanAt(posted, most);
    const messageLength = data.scatter === undefined ? data.length : undefined;
    const local = this.path.adapter.register({ bytes, offset, length, messageLength });
    if (local === undefined) return false;
    this.inPlace++;
    piece.opcode = opcode;
    piece.local = local;
    piece.localOffset = 0;
    piece.length = length;
    return true;
  }

  private stage(piece: Piece, opcode: Opcode, length: number): boolean {
    if (this.stagedBytes + length > MOST_STAGED_BYTES) return false;
    const room = Math.max(length, FETCH_BYTES);
    const stage = this.staging.withRoom(room, this);
    if (stage === undefined) return false;
    this.stagedBytes += length;
    piece.opcode = opcode;
    piece.stage = stage;
    piece.local = stage.registration;
    piece.localOffset = stage.take(room);
    piece.length = length;
    return true;
  }

  private count({ opcode, length }: Piece): void {
    const { counters } = this.stack;
    if (opcode === Opcode.Write) counters.puts++;
    else if (opcode === Opcode.Read) counters.gets++;
    if (opcode === Opcode.Read) this.traffic.bytesReceived += length;
    else this.traffic.bytesSent += length;
  }

  private retire(piece: Piece): void {
    if (piece.stage === undefined) {
      this.inPlace--;
      piece.local.release();
    } else {
      this.stagedBytes -= piece.length;
      this.staging.give(piece.stage);
    }
    piece.stage = undefined;
    piece.access = undefined!;
    // An idle link starts again at the front, so that one that is seldom used has few pieces.
    this.oldest = --this.outstanding === 0 ? 0 : (this.oldest + 1) % DEPTH;
  }
}
