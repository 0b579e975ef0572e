// readArray. Each rank opens the file and checks its header, and then they read their boxes alone or together.
import type { Collective } from '../coll/collective.js';
import type { Group } from '../coll/group.js';
import type { Procedure } from '../coll/runner.js';
import { sliceOf, Slot } from '../coll/schedule.js';
import { copyBetween } from '../data/convertor.js';
import { type Claim, claimOf, mismatch, survey, type Survey } from './claims.js';
import {
  countRuns,
  JOB_BYTES,
  partOf,
  type Pieces,
  TILE_BYTES,
  Trade,
  TRADED_TILE_BYTES,
  type Turn,
  turnsOf,
} from './exchange.js';
import { FileCall, type Verdict } from './file-call.js';
import { bytesOf, type Header } from './npy.js';
import { bridge, enclose, intersect, offsetOf, type Region, Tiling, volumeOf } from './regions.js';
import { noteRead } from './replayed-reads.js';
import { type Opened, Source } from './source.js';
import { Step } from './step.js';
import { reverse, Transposer } from './transposer.js';

/** A read costs about as much as this many more bytes would, so shorter gaps are read too. */
const READ_COST_BYTES = 2 ** 15;
/** Reading a byte once and trading it costs about as much as reading it this many times. */
const TRADE_COST = 2.5;
/** And for each rank, about as much as reading these. */
const TRADE_COST_BYTES = 2 ** 18;
/** The runs that a tile of a file in Fortran order should fill in memory, so that it uses whole cache lines. */
const TRANSPOSED_RUN_BYTES = 256;

export function readArray(group: Group, path: unknown, into: unknown, box: unknown): Collective<void> {
  const name = 'readArray';
  const { claim, data } = claimOf({ name, stack: group.stack }, 'into', path, into, box);
  const call = new FileCall(group, name, data);
  const steps = [new Step<Opened>(call), new Step(call)] as const;
  return call.running(() => read(call, claim, ...steps));
}

function* read(call: FileCall, claim: Verdict<Claim>, opening: Step<Opened>, reading: Step): Procedure {
  const source = claim.value && new Source(call.files, claim.value);
  try {
    if (source !== undefined) yield* opening.once(() => source.open());
    const { problem = claim.problem, value: opened } = opening.verdict();
    const marks = opened && [String(Object.values(opened.header)), opened.version];
    const array = yield* survey(call, problem ? { problem } : claim, marks);
    const [sameHeader, sameVersion] = array.alike;
    if (!sameHeader) throw mismatch(call, `${array.path} is not the same file on every rank`);
    const { header, version } = opened!;
    if (call.stack.replayable) noteRead(array.path);
    if (opening.before !== undefined) yield* reading.attempt(() => source!.reopen(version));
    // Hosts may each have a copy, but ranks must not mix the versions of one file.
    else if (!sameVersion) yield* reading.attempt(() => source!.checkCurrent(version));
    yield* new Reader(call, reading, source!, header, array).read();
    call.staged?.noteOutput(call.data, sliceOf(Slot.Data, call.data.length));
    yield* call.settle(reading.verdict());
  } finally {
    if (source !== undefined) yield* source.close();
  }
}

/** One rank's share of the reading. Its regions are in the file's order. */
class Reader {
  private readonly whole: Region;
  private readonly boxes: readonly Region[];
  private readonly box: Region;
  /** How many dimensions the file has in reverse. */
  private readonly reversed: number;

  constructor(
    private readonly call: FileCall,
    private readonly step: Step,
    private readonly source: Source,
    private readonly header: Header,
    array: Survey,
  ) {
    const dimensions = header.shape.length - Number(header.complex);
    this.reversed = header.fortranOrder && dimensions > 1 ? dimensions : 0;
    this.whole = reverse(array.whole, this.reversed);
    this.boxes = array.boxes.map((box) => reverse(box, this.reversed));
    this.box = this.boxes[call.group.rank];
  }

  *read(): Procedure {
    const { whole, boxes } = this;
    this.checkReplay();
    const wanted = boxes.filter(volumeOf);
    if (wanted.length === 0) return;
    const cover = (box: Region): Region => bridge(box, whole, READ_COST_BYTES);
    const costOf = (regions: Region[]): number =>
      regions.reduce((sum, each) => sum + volumeOf(each), countRuns(regions, whole) * READ_COST_BYTES);
    const shared = cover(wanted.reduce(enclose));
    const trading = TRADE_COST * costOf([shared]) + boxes.length * TRADE_COST_BYTES;
    if (costOf(wanted.map(cover)) > trading) yield* this.readTogether(shared);
    else if (volumeOf(this.box) > 0) yield* this.attempt(() => this.readAlone(cover(this.box)));
  }

  private *attempt(work: () => Procedure): Procedure {
    yield* this.step.attempt(work);
    this.checkReplay();
  }

  /** The program has gone on from what it read, and other ranks from what it sent. */
  private checkReplay(): void {
    const { problem, before } = this.step;
    if (problem !== undefined && before !== undefined && before.problem === undefined)
      this.call.host.log!.fail(`a replay cannot read what the rank read before: ${problem.message}`);
  }

  private tilingOf(region: Region, mostBytes: number): Tiling {
    const depth = this.reversed > 0 ? TRANSPOSED_RUN_BYTES / bytesOf(this.header.type) : 1;
    return new Tiling(region, mostBytes, depth);
  }

  /** A tile's worth each: one for the file, one for a piece that has come, and one for the transposer. */
  private buffersFor({ tileBytes }: Tiling): {
    buffer: Uint8Array;
    arrival: Uint8Array;
    transposer?: Transposer;
  } {
    const { call, box, reversed } = this;
    const memory = call.borrow(reversed > 0 ? 3 * tileBytes : tileBytes);
    const [buffer, arrival, spare] = [0, 1, 2].map((at) =>
      memory.subarray(at * tileBytes, (at + 1) * tileBytes),
    );
    return {
      buffer,
      arrival,
      transposer: reversed > 0 ? new Transposer(call.data, box, reversed, spare) : undefined,
    };
  }

  /** @param region The box, and perhaps the gaps between its runs. */
  private *readAlone(region: Region): Procedure {
    const { call, box, header } = this;
    const { data } = call;
    call.checkData();
    // Bytes that must be sifted, swapped or transposed go a tile at a time, which stays in the cache.
    const plain = volumeOf(region) === volumeOf(box) && this.reversed === 0 && !header.bigEndian;
    const inPlace = plain && call.pinData();
    const tiling = this.tilingOf(region, inPlace ? JOB_BYTES : TILE_BYTES);
    const { buffer, transposer } = inPlace ? {} : this.buffersFor(tiling);
    for (let index = 0; index < tiling.count && call.sound; index++) {
      const tile = tiling.tile(index);
      const piece = intersect(tile, box);
      if (piece === undefined) continue;
      const [offset, length] = [offsetOf(piece, box), volumeOf(piece)];
      yield* this.source.read(header, this.whole, tile, buffer ?? data.slice(offset, length).bytes);
      call.checkData();
      if (transposer !== undefined) transposer.place(piece, buffer!, tile);
      else if (buffer !== undefined) copyBetween(partOf(buffer, tile, piece), 0, data, offset, length);
    }
  }

  private *readTogether(region: Region): Procedure {
    const { call, source, header, whole } = this;
    const tiling = this.tilingOf(region, this.reversed > 0 ? TILE_BYTES : TRADED_TILE_BYTES);
    const { buffer, arrival, transposer } = this.buffersFor(tiling);
    for (const turn of turnsOf(tiling, this.boxes, call.group.rank)) {
      const { tile, ofTile, ofBox } = turn;
      if (tile !== undefined) yield* this.attempt(() => source.read(header, whole, tile, buffer));
      // Stale bytes would differ in a replay.
      if (this.step.problem !== undefined) buffer.fill(0);
      if (transposer !== undefined) {
        yield* this.tradeInPairs(turn, buffer, arrival, transposer);
      } else {
        const trade = new Trade(call);
        yield* trade.run(trade.inBuffer(ofTile, buffer, tile!), trade.inData(ofBox, this.box));
      }
    }
  }

  /** Pieces that must be transposed come one at a time, since together they may be as large as the box. */
  private *tradeInPairs(
    turn: Turn,
    buffer: Uint8Array,
    arrival: Uint8Array,
    transposer: Transposer,
  ): Procedure {
    const { call } = this;
    const { rank, size } = call.group;
    const only = (pieces: Pieces, peer: number): Pieces =>
      new Map(pieces.has(peer) ? [[peer, pieces.get(peer)!]] : []);
    for (let distance = 0; distance < size; distance++) {
      const outgoing = only(turn.ofTile, (rank + distance) % size);
      const incoming = only(turn.ofBox, (rank - distance + size) % size);
      if (outgoing.size + incoming.size === 0) continue;
      const [piece] = incoming.values();
      const trade = new Trade(call);
      yield* trade.run(
        trade.inBuffer(outgoing, buffer, turn.tile!),
        trade.inBuffer(incoming, arrival, piece),
      );
      if (piece === undefined) continue;
      if (call.data.intact()) transposer.place(piece, arrival, piece);
      else this.step.fail(call.detached());
    }
  }
}
