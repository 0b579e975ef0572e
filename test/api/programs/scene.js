import { init } from 'hawser';

export function report({ rank }, value) {
  console.log(JSON.stringify({ rank, report: value }));
}

/** Runs the scene that the command line names, and reports what it returns. */
export async function play(scenes) {
  const [scene, ...args] = process.argv.slice(2);
  const comm = await init();
  report(comm, await scenes[scene](comm, ...args));
}

/** The code of the error that `attempt` fails with, or 'ok'. */
export async function outcomeOf(attempt) {
  try {
    await attempt();
    return 'ok';
  } catch (error) {
    return error.code ?? error.stack;
  }
}

/** Starts counting this process's CPU time, which other load on the machine hardly changes. */
export function cpuMeter() {
  const start = process.cpuUsage();
  return () => {
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1000;
  };
}

export function liveMegabytes() {
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

export const peakMegabytes = () => process.resourceUsage().maxRSS / 1024;
