// writeArray. The first rank makes a draft, all fill and sync it, and the first gives it its name.
import { HawserError } from '../base/errors.js';
import type { Collective } from '../coll/collective.js';
import type { Group } from '../coll/group.js';
import type { Procedure } from '../coll/runner.js';
import { type Claim, claimOf, mismatch, showList, survey, type Survey } from './claims.js';
import { commit, createDraft, discard, type Draft, openDraft } from './draft.js';
import { countRuns, JOB_BYTES, TILE_BYTES, Trade, TRADED_TILE_BYTES, turnsOf } from './exchange.js';
import { Ended, FileCall, type Verdict } from './file-call.js';
import { type Job, Op } from './files.js';
import { bytesOf, formatHeader } from './npy.js';
import { intersect, layoutOf, offsetOf, type Region, Tiling, volumeOf } from './regions.js';
import { hasRead, noteKept } from './replayed-reads.js';
import { Step } from './step.js';

/** Where runs average less, ranks trade first. A parallel file system locks and stripes in units of about this. */
const LONG_RUN_BYTES = 2 ** 20;

interface Preparation {
  /** The first rank's. */
  readonly draft?: Draft;
  /** Whether a replay may need to read the file that this one replaces. */
  readonly keep: boolean;
}

export function writeArray(group: Group, path: unknown, array: unknown, box: unknown): Collective<void> {
  const name = 'writeArray';
  const { claim, data } = claimOf({ name, stack: group.stack }, 'data', path, array, box);
  const call = new FileCall(group, name, data);
  const steps = [new Step<Preparation>(call), new Step(call), new Step(call)] as const;
  return call.running(() => write(call, claim, ...steps));
}

function* write(
  call: FileCall,
  claim: Verdict<Claim>,
  preparing: Step<Preparation>,
  filling: Step,
  ending: Step,
): Procedure {
  const { files, group, stack } = call;
  const array = yield* survey(call, claim);
  checkCovered(call, array);
  const header = formatHeader(array.type, array.shape);
  yield* preparing.once(function* () {
    checkApart(call, array);
    const draft =
      group.rank === 0
        ? yield* createDraft(files, array.path, header.length + volumeOf(array.whole), stack.replayable)
        : undefined;
    return { draft, keep: hasRead(array.path) };
  });
  const own = preparing.verdict();
  const made = own.value?.draft;
  let keep = false;
  let failure: { readonly thrown: unknown } | undefined;
  try {
    const prepared = yield* call.share(own);
    keep = prepared.some((each) => each.keep);
    yield* new Filler(call, filling, array, header, prepared[0].draft!).fill();
    yield* call.settle(filling.verdict());
  } catch (thrown) {
    failure = { thrown };
  }
  if (made !== undefined)
    yield* ending.once(() => (failure ? discard(files, made.path) : commit(files, made, keep)));
  // Also after a failure that all know of, so that no rank goes on while the draft still takes up room.
  if (failure === undefined || failure.thrown instanceof Ended) yield* call.settle(ending.verdict());
  if (failure !== undefined) throw failure.thrown;
  if (keep) noteKept(array.path);
}

/** Boxes that are apart, and hold as much as the array, tile it. */
function checkCovered(call: FileCall, { boxes, whole, shape, type }: Survey): void {
  const held = boxes.reduce((sum, box) => sum + volumeOf(box), 0) / bytesOf(type);
  const needed = volumeOf(whole) / bytesOf(type);
  if (held >= needed) return;
  throw mismatch(
    call,
    `the boxes do not tile the array: they hold ${held} elements, and shape ${showList(shape)} has ${needed}`,
  );
}

/** Each rank checks its own box, since all pairs would be too many for one. */
function checkApart({ group: { rank } }: FileCall, { boxes }: Survey): void {
  for (let peer = rank + 1; peer < boxes.length; peer++) {
    const shared = intersect(boxes[rank], boxes[peer]);
    if (shared === undefined) continue;
    const problem = `those of ranks ${rank} and ${peer} overlap at ${showList(shared.start.slice(0, -1))}`;
    throw new HawserError('HAWSER_COLLECTIVE_MISMATCH', `the boxes do not tile the array: ${problem}`);
  }
}

/** One rank's share of the writing. A replay of it trades the same pieces, and writes only if it had not finished. */
class Filler {
  private readonly box: Region;
  private fd: number | undefined = undefined;

  constructor(
    private readonly call: FileCall,
    private readonly step: Step,
    private readonly array: Survey,
    private readonly header: Uint8Array,
    private readonly draft: Draft,
  ) {
    this.box = array.boxes[call.group.rank];
  }

  *fill(): Procedure {
    const { call, step, array } = this;
    const { whole, boxes } = array;
    try {
      if (call.group.rank === 0) yield* step.once(() => this.run({ op: Op.Write, bytes: this.header }));
      if (call.group.size > 1 && countRuns(boxes, whole) * LONG_RUN_BYTES > volumeOf(whole))
        yield* this.writeTogether();
      else if (volumeOf(this.box) > 0) yield* step.once(() => this.writeAlone());
      if (this.fd !== undefined && call.sound) yield* step.attempt(() => this.run({ op: Op.Sync }));
    } finally {
      // A network file system may report a failed write only now.
      if (this.fd !== undefined) yield* step.always(() => this.run({ op: Op.Close }));
    }
  }

  private *writeAlone(): Procedure {
    const { call, box } = this;
    const { data } = call;
    call.checkData();
    const inPlace = call.pinData();
    const tiling = new Tiling(box, inPlace ? JOB_BYTES : TILE_BYTES, 1);
    const buffer = inPlace ? undefined : call.borrow(tiling.tileBytes);
    for (let index = 0; index < tiling.count && call.sound; index++) {
      const tile = tiling.tile(index);
      const [offset, length] = [offsetOf(tile, box), volumeOf(tile)];
      if (buffer !== undefined) data.pack(offset, buffer, 0, length);
      yield* this.writeTile(tile, buffer ?? data.slice(offset, length).bytes);
      call.checkData();
    }
  }

  private *writeTogether(): Procedure {
    const { call, array, step } = this;
    const tiling = new Tiling(array.whole, TRADED_TILE_BYTES, 1);
    const buffer = call.borrow(tiling.tileBytes);
    for (const { tile, ofTile, ofBox } of turnsOf(tiling, array.boxes, call.group.rank)) {
      const trade = new Trade(call);
      yield* trade.run(trade.inData(ofBox, this.box), trade.inBuffer(ofTile, buffer, tile!));
      if (tile !== undefined && call.sound) yield* step.once(() => this.writeTile(tile, buffer));
    }
  }

  private writeTile(tile: Region, bytes: Uint8Array): Procedure {
    const { whole } = this.array;
    return this.run({
      op: Op.Write,
      number: this.header.length + offsetOf(tile, whole),
      bytes: bytes.subarray(0, volumeOf(tile)),
      layout: layoutOf(tile, whole),
    });
  }

  private *run(job: Job): Procedure {
    const { files, group } = this.call;
    if (this.fd === undefined) {
      this.fd = yield* openDraft(files, this.draft);
      // Unless it holds a lock on part of a file, an NFS client writes whole pages, over its neighbours' bytes.
      if (new Set(group.hosts()).size > 1)
        yield* files.attempt({ op: Op.Lock, fd: this.fd, number: group.rank });
    }
    yield* files.run(`write ${this.array.path}`, { ...job, fd: this.fd });
  }
}
