import type { Communicator } from 'hawser';
import type { Loop, MakeLoop } from './benchmark.js';
import { fillPattern, hasPattern, touched } from './pattern.js';

function repeat(once: () => void, onceAwaited: () => Promise<void>): Pick<Loop, 'blocking' | 'promise'> {
  return {
    blocking(iterations: number): void {
      for (let i = 0; i < iterations; i++) once();
    },
    async promise(iterations: number): Promise<void> {
      for (let i = 0; i < iterations; i++) await onceAwaited();
    },
  };
}

function barrier(comm: Communicator): Loop {
  return {
    ...repeat(
      () => comm.barrierSync(),
      () => comm.barrier(),
    ),
    fill: () => {},
    check: () => true,
  };
}

function bcast(comm: Communicator, size: number): Loop {
  const data = touched(size);
  return {
    ...repeat(
      () => comm.bcastSync(data),
      () => comm.bcast(data),
    ),
    fill: (round) => fillPattern(data, round + comm.rank),
    check: (round) => hasPattern(data, round),
  };
}

function allreduce(comm: Communicator, size: number): Loop {
  const data = new Float32Array(size / 4).fill(1);
  const into = data.slice();
  // Small whole numbers, whose sum is exact in any order.
  const weight = (round: number, index: number): number => (round + index) % 7;
  return {
    ...repeat(
      () => comm.allreduceSync(data, into, 'sum'),
      () => comm.allreduce(data, into, 'sum'),
    ),
    fill: (round) => data.forEach((_, i) => (data[i] = weight(round, i) + (comm.rank % 2))),
    check: (round) =>
      into.every((sum, i) => sum === weight(round, i) * comm.size + Math.floor(comm.size / 2)),
  };
}

function alltoall(comm: Communicator, size: number): Loop {
  const [data, into] = [touched(size * comm.size), touched(size * comm.size)];
  const ranks = [...Array(comm.size).keys()];
  const part = (whole: Uint8Array, rank: number): Uint8Array =>
    whole.subarray(rank * size, (rank + 1) * size);
  return {
    ...repeat(
      () => comm.alltoallSync(data, into),
      () => comm.alltoall(data, into),
    ),
    fill: (round) => ranks.forEach((to) => fillPattern(part(data, to), round + 17 * comm.rank + to)),
    check: (round) => ranks.every((from) => hasPattern(part(into, from), round + 17 * from + comm.rank)),
  };
}

export const collectiveLoops: Record<string, MakeLoop> = { barrier, bcast, allreduce, alltoall };
