// Patterns that exchange sections of an array, as a stencil does with its ghost cells.
//
// A transfer is a set of runs that is sent, and the same runs `shift` elements on, where the peer's arrive. Each byte
// tells its sender and place. A transfer's first byte is its stamp, which counts down to that value at the last step.
import { indexed, rank, strided, subarray, world } from './api.js';
import { allocator, bytesOf, expect, TYPES } from './slots.js';

const peer = 1 - rank;
const byteAt = (sender, at) => (31 * sender + at + 3 * (at >> 8) + 5 * (at >> 16)) & 255;

/** The inner cells of one layer of a 3-D array that has a ghost layer on every side. */
function layerOf(shape, axis, layer) {
  const start = shape.map((_, other) => (other === axis ? layer : 1));
  return { shape, start, size: shape.map((extent, other) => (other === axis ? 1 : extent - 2)) };
}

function faceTransfer(shape, axis, from, to, sender = peer) {
  const { start, size } = layerOf(shape, axis, from);
  const strides = [shape[1] * shape[2], shape[2], 1];
  const offsets = new Int32Array(size[0] * size[1]).map(
    (_, run) =>
      (start[0] + Math.floor(run / size[1])) * strides[0] +
      (start[1] + (run % size[1])) * strides[1] +
      start[2],
  );
  return {
    offsets,
    lengths: new Int32Array(offsets.length).fill(size[2]),
    shift: (to - from) * strides[axis],
    sender,
  };
}

/** `count` elements in uneven runs of up to `longest`, with gaps of 1 to 3. */
function scatteredTransfer(count, longest) {
  const [offsets, lengths] = [new Int32Array(count), new Int32Array(count)];
  let [runs, at] = [0, 0];
  for (let left = count; left > 0; runs++) {
    const hash = Math.imul(runs + 1, 0x9e3779b1) >>> 8;
    offsets[runs] = at;
    lengths[runs] = Math.min(left, 1 + (hash % longest));
    left -= lengths[runs];
    at += lengths[runs] + 1 + ((hash >> 12) % 3);
  }
  return { offsets: offsets.subarray(0, runs), lengths: lengths.subarray(0, runs), shift: at, sender: peer };
}

function fill(bytes, width, { offsets, lengths, shift, sender }) {
  for (let run = 0; run < offsets.length; run++) {
    for (let at = offsets[run] * width, end = at + lengths[run] * width; at < end; at++) {
      bytes[at] = byteAt(rank, at);
      bytes[at + shift * width] = ~byteAt(sender, at);
    }
  }
}

function check({ bytes, width, transfers }) {
  for (const { offsets, lengths, shift, sender } of transfers) {
    for (let run = 0; run < offsets.length; run++) {
      for (let at = offsets[run] * width, end = at + lengths[run] * width; at < end; at++)
        expect(bytes[at + shift * width] === byteAt(sender, at));
    }
  }
}

/** @param argumentsOf Gives what the exchange needs, from the array. */
function stateOf(turn, length, transfers, argumentsOf) {
  const width = TYPES[turn.content].BYTES_PER_ELEMENT;
  const array = allocator(turn)(turn.content, length * width);
  const bytes = bytesOf(array);
  for (const transfer of transfers) fill(bytes, width, transfer);
  const stamps = transfers.map(({ offsets, shift, sender }) => {
    const at = offsets[0] * width;
    return { at, ours: byteAt(rank, at), arrival: at + shift * width, theirs: byteAt(sender, at) };
  });
  return { bytes, width, transfers, stamps, ...argumentsOf(array) };
}

function stamp({ bytes, stamps }, left) {
  for (const { at, ours } of stamps) bytes[at] = ours + left;
}

function expectStamps({ bytes, stamps }, left) {
  for (const { arrival, theirs } of stamps) expect(bytes[arrival] === ((theirs + left) & 255));
}

function exchanging(prepare, exchangeSync, exchange) {
  return {
    prepare,
    blocking(state, steps) {
      for (let left = steps - 1; left >= 0; left--) {
        stamp(state, left);
        exchangeSync(state);
        expectStamps(state, left);
      }
    },
    async awaited(state, steps) {
      for (let left = steps - 1; left >= 0; left--) {
        stamp(state, left);
        await exchange(state);
        expectStamps(state, left);
      }
    },
    check,
  };
}

const swapping = (prepare) =>
  exchanging(
    prepare,
    ({ data, into }) => world.sendrecvSync(data, peer, into, peer),
    ({ data, into }) => world.sendrecv(data, peer, into, peer),
  );

const cellsOf = (shape) => shape[0] * shape[1] * shape[2];

const column = swapping((turn) => {
  const [blocks, stride] = turn.shape;
  const offsets = new Int32Array(blocks).map((_, row) => row * stride);
  const transfer = { offsets, lengths: new Int32Array(blocks).fill(1), shift: stride - 1, sender: peer };
  return stateOf(turn, blocks * stride, [transfer], (array) => ({
    data: strided(array, { blocks, blockLength: 1, stride }),
    into: strided(array, { offset: stride - 1, blocks, blockLength: 1, stride }),
  }));
});

const face = swapping((turn) => {
  if (subarray === undefined) return undefined;
  const { shape, root: axis } = turn;
  const last = shape[axis] - 1;
  return stateOf(turn, cellsOf(shape), [faceTransfer(shape, axis, 1, last)], (array) => ({
    data: subarray(array, layerOf(shape, axis, 1)),
    into: subarray(array, layerOf(shape, axis, last)),
  }));
});

const scattered = swapping((turn) => {
  if (indexed === undefined) return undefined;
  const transfer = scatteredTransfer(turn.shape[0], turn.shape[1]);
  const { offsets, lengths, shift } = transfer;
  return stateOf(turn, 2 * shift, [transfer], (array) => ({
    data: indexed(array, { offsets, lengths }),
    into: indexed(array, { offsets: offsets.map((offset) => offset + shift), lengths }),
  }));
});

/** By the axis that is cut between the two ranks. On the others, a rank is its own neighbour. */
const grids = [];

const exchangeHalo = exchanging(
  (turn) => {
    const { shape, root: cut } = turn;
    const dims = shape.map((_, axis) => (axis === cut ? 2 : 1));
    const grid = (grids[cut] ??= world.cartesianSync(dims, { periodic: [true, true, true] }));
    if (grid.exchangeHalo === undefined) return undefined;
    const transfers = shape.flatMap((extent, axis) => {
      const sender = axis === cut ? peer : rank;
      return [
        faceTransfer(shape, axis, 1, extent - 1, sender),
        faceTransfer(shape, axis, extent - 2, 0, sender),
      ];
    });
    return stateOf(turn, cellsOf(shape), transfers, (array) => ({ grid, array, options: { shape } }));
  },
  ({ grid, array, options }) => grid.exchangeHaloSync(array, options),
  ({ grid, array, options }) => grid.exchangeHalo(array, options),
);

export const patterns = { column, face, indexed: scattered, exchangeHalo };
