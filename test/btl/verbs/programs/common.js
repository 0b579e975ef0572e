import { readFileSync } from 'node:fs';
import { currentFabric } from '../../../support/model-adapter.js';

/** Undefined on a real device. */
export const fabric = currentFabric();

/** The kernel's count of this process's pinned memory, or the model's. */
export function pinnedBytes() {
  if (fabric) return fabric.counts({ pid: process.pid }).pinnedBytes;
  return 1024 * Number(/^VmPin:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}

export const same = (a, b) => Buffer.compare(a, b) === 0;

/** Notes each call of `object[name]`, which still runs, and so reaches the device. */
export function spyOn(object, name, note = (...args) => args) {
  const real = object[name];
  const calls = [];
  object[name] = function (...args) {
    calls.push(note.apply(this, args));
    return real.apply(this, args);
  };
  return { calls, stop: () => (object[name] = real) };
}

/** Runs the checks whose names hold one of the arguments, or all, and prints a line of JSON for each. */
export async function runChecks(checks) {
  const wanted = process.argv.slice(2);
  for (const [name, check] of Object.entries(checks)) {
    if (wanted.length > 0 && !wanted.some((words) => name.includes(words))) continue;
    const start = performance.now();
    const findings = await check();
    console.log(JSON.stringify({ passed: name, ms: Math.round(performance.now() - start), ...findings }));
  }
}
