import { NO_BYTES } from '../../base/bytes.js';
import { convertorOfParts } from '../../data/convertor.js';
import { bcastBytes, suitsButterfly } from '../bcast.js';
import { broadcastFlow, postStep } from '../butterfly.js';
import type { Collective, Rounds } from '../collective.js';
import { bytesOf } from '../element.js';
import { decode, encodeWatched, type Encoded } from './codec.js';
import { fromMessage, toMessage } from '../../values/message.js';
import { lengthsMayVary, open } from './move.js';

/**
 * The butterfly carries the value if all its arrays are short. Otherwise it carries an empty array, which no value
 * starts with, then each array's length and the short arrays, and the long ones follow one by one.
 */
export function* bcastValue<T>(collective: Collective, value: T | undefined, root: number): Rounds<T> {
  open(collective, root);
  const atRoot = collective.rank === root;
  const isShort = ({ length }: { length: number }): boolean =>
    lengthsMayVary(collective) || suitsButterfly(collective, length);
  let arrays: Encoded = (atRoot && collective.attempt(() => encodeWatched(collective, value))) || [];
  const outgoing = arrays.every(isShort)
    ? arrays
    : [NO_BYTES, bytesOf(Float64Array.from(arrays, ({ length }) => length)), ...arrays.filter(isShort)];
  const carried = yield* spread(collective, outgoing, root);
  if (carried[0].length > 0) return atRoot ? value! : (decode(carried) as T);
  if (!atRoot) {
    const short = carried.slice(2).reverse();
    arrays = Array.from(new Float64Array(carried[1].buffer), (length) =>
      isShort({ length }) ? short.pop()! : new Uint8Array(length),
    );
  }
  for (const bytes of arrays) if (!isShort(bytes)) yield* bcastBytes(collective, bytes, root);
  collective.stopUnlessSound();
  return atRoot ? value! : (decode(arrays) as T);
}

function* spread(collective: Collective, arrays: Encoded, root: number): Rounds<Encoded> {
  const line = collective.group.byHost;
  let message = toMessage(arrays);
  collective.vote();
  for (const step of line.steps) {
    const flow = broadcastFlow(step, line.placeOf(root));
    postStep(collective, step, flow.out ? message : NO_BYTES, flow.in ? undefined : NO_BYTES);
    yield;
    if (step.receives && flow.in) message = convertorOfParts(collective.claimed(step.peer) ?? []);
  }
  collective.stopUnlessSound();
  return collective.rank === root ? arrays : fromMessage(message.parts!);
}
