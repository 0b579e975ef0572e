import { smRail } from '../sim/rails.js';
import { Simulation } from '../sim/simulation.js';

export const MIB = 2 ** 20;
export const word = (value = 0) => Int32Array.of(value);
const never = new Promise(() => {});

/** Runs one program on each rank. */
export function job(programs, { logMemory, ...options } = {}) {
  const rails = [smRail({ maxSendSize: 65536, maxRdmaSize: MIB, queueBytes: MIB })];
  const sim = new Simulation({ size: programs.length, rails, recovery: { logMemory }, ...options });
  return Object.assign(
    sim.run((world, self) => programs[world.rank](world, self)),
    { sim },
  );
}

/** Kills the rank here, the first time round. */
export function dieOnce(self, delayMs = 1) {
  return self.incarnation === 0 && self.sim.recovery.crash(self, delayMs) ? never : undefined;
}
