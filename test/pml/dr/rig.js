import { alloc } from '../../../dist/lib/base/alloc.js';
import { Simulation } from '../../sim/simulation.js';
import { tcpRail } from '../../sim/rails.js';
import { readFrame } from '../../sim/wire.js';
import { checkPattern, pattern } from '../../support/pattern.js';

/** A simulated job that logs its frames. `tamper` may act on each as `Network.onFrame` does. */
export function rig({ tamper, ...options } = {}) {
  const sim = new Simulation({ size: 2, rails: [tcpRail()], hostOf: (rank) => rank, ...options });
  const frames = [];
  sim.network.onFrame = (frame) => {
    const { from, to, rail, payload } = frame;
    const seen = {
      ...readFrame(frame),
      from,
      to,
      device: rail.device,
      length: payload.length,
      at: sim.clock.now,
    };
    frames.push(seen);
    return tamper?.(seen, frame);
  };
  return { sim, frames };
}

/** A `tamper` that acts on the first frame for which `wanted` holds. */
export function once(wanted, act) {
  let done = false;
  return (seen, frame) => {
    if (done || !wanted(seen)) return undefined;
    done = true;
    return act(frame);
  };
}

export const damage = ({ payload }) => void (payload[payload.length >> 1] ^= 1);

/** Sends message `id` from one rank to another, and checks it there. Into `pinned` memory, RDMA may write. */
export async function transfer(comm, length, { id = 1, from = 0, to = 1, pinned = false } = {}) {
  if (comm.rank === from) await comm.send(pattern(length, id), to, 1);
  if (comm.rank !== to) return;
  const into = pinned ? alloc(Uint8Array, length) : new Uint8Array(length);
  await comm.recv(into, from, 1);
  checkPattern(into, id);
}
