// Two ranks stir a grid through sections that their checkpoints hold, and print a digest of it.
import { createHash } from 'node:crypto';
import { checkpoint, indexed, init, restore, subarray } from 'hawser';

const SIDE = 100;
const world = await init();
const other = 1 - world.rank;

function begin() {
  const grid = new Float64Array(3 * SIDE * SIDE).map((_, index) => index + world.rank / 2);
  const offsets = Array.from({ length: SIDE * SIDE }, (_, cell) => 3 * ((7 * cell) % SIDE ** 2));
  const face = subarray(grid, { shape: [SIDE, SIDE, 3], start: [0, 0, 1], size: [SIDE, SIDE, 1] });
  return { step: 0, grid, face, shuffled: indexed(grid, { offsets }) };
}

const state = (await restore()) ?? begin();
const { grid, face, shuffled } = state;
while (state.step < 30) {
  world.sendSync(new Uint8Array(1), other, 1);
  world.recvSync(new Uint8Array(1), other, 1);
  world.sendrecvSync(face, other, shuffled, other);
  for (let at = 0; at < grid.length; at += 3) grid[at + 1] = grid[at] + grid[at + 1] / 3;
  if (++state.step % 7 === 0) await checkpoint(state);
}
const digests = await world.gatherValue(createHash('sha256').update(grid).digest('hex'), 0);
if (world.rank === 0) console.log(`ok, digest ${digests}`);
