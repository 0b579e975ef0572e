import { convertorOf, type Data, snapshot } from '../data/convertor.js';
import { Section } from '../data/section.js';
import { checkData, checkRank } from '../comm/checks.js';
import { agree, butterflyAllgather, butterflyBcast } from './butterfly.js';
import { type Collective, NO_OP, type Rounds, termsOf } from './collective.js';
import { pipelineSegment, suitsPipeline } from './pipeline.js';
import { scatterSlots } from './slots.js';

const BYTES = termsOf('bytes');
const SHORT_BYTES = 64 * 1024;
/** Up to this many ranks a tree is so shallow that, short of a pipeline, nothing beats it. */
const FEW_RANKS = 8;
/** A view can be no longer on Node 20, and a piece this long hides a pipeline's filling. */
const PIECE_BYTES = 2 ** 30;

export function suitsButterfly({ size }: Collective, bytes: number): boolean {
  return size <= 2 || bytes <= SHORT_BYTES || (size <= FEW_RANKS && !suitsPipeline(bytes, size));
}

export function bcast(collective: Collective, data: Data, root: number): Rounds {
  checkData(collective.stack, data, 'data');
  checkRank(collective.stack, root, collective.size, 'root');
  collective.open(root, NO_OP, BYTES, data.byteLength);
  if (collective.rank !== root) collective.fills(data);
  return (suitsButterfly(collective, data.byteLength) ? butterflyBcast : longBcast)(collective, data, root);
}

function* longBcast(collective: Collective, data: Data, root: number): Rounds {
  yield* agree(collective);
  const run = data instanceof Section ? snapshot(convertorOf(data)) : data;
  const [buffer, offset] = ArrayBuffer.isView(run) ? [run.buffer, run.byteOffset] : [run, 0];
  for (let start = 0, length = run.byteLength; start < length; start += PIECE_BYTES) {
    const piece = new Uint8Array(buffer, offset + start, Math.min(PIECE_BYTES, length - start));
    yield* bcastBytes(collective, piece, root);
    if (run !== data && collective.rank !== root) convertorOf(data).unpack(start, piece, 0, piece.length);
  }
}

/** For long data, once the ranks have agreed. No rank sends the bytes more than about twice. */
export function bcastBytes(collective: Collective, bytes: Uint8Array, root: number): Rounds {
  return (suitsPipeline(bytes.length, collective.size) ? pipeline : scatterThenShare)(
    collective,
    bytes,
    root,
  );
}

function* pipeline(collective: Collective, bytes: Uint8Array, root: number): Rounds {
  const chain = collective.group.byHost;
  const [previous, next] = [chain.at(chain.place - 1), chain.at(chain.place + 1)];
  const length = pipelineSegment(bytes.length, collective.size);
  for (let start = 0; start < bytes.length + length; start += length) {
    if (start > 0 && next !== root) collective.send(bytes.subarray(start - length, start), next);
    if (start < bytes.length && collective.rank !== root)
      collective.recv(bytes.subarray(start, start + length), previous);
    yield;
  }
}

function* scatterThenShare(collective: Collective, bytes: Uint8Array, root: number): Rounds {
  const line = collective.group.byHost;
  const width = Math.ceil(bytes.length / collective.size);
  const startOf = (place: number): number => place * width;
  // The allgather writes every part but a rank's own, and the root's data may be in use elsewhere.
  const whole = collective.rank === root ? new Uint8Array(bytes) : bytes;
  const partOf = (rank: number): Uint8Array =>
    whole.subarray(startOf(line.placeOf(rank)), startOf(line.placeOf(rank) + 1));
  const slot = yield* scatterSlots(collective, partOf, root, width);
  const mine = partOf(collective.rank);
  mine.set(slot.subarray(0, mine.length));
  yield* butterflyAllgather(collective, whole, startOf);
}
