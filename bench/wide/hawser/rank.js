// A Hawser rank of the wide benchmark. ../job.js describes its turns.
// A pattern has `prepare(turn)`, which gives its state; `blocking` and `awaited`, of the state and a count of steps; and `check`.
// It has no state if the checkout under test is too old to have its calls.
import { openSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { checkpoint, rank, restore, world } from './api.js';
import { patterns as collectives } from './collectives.js';
import { patterns as messages } from './messages.js';
import { patterns as sections } from './sections.js';
import { patterns as step } from './step.js';
import { patterns as values } from './values.js';
import { patterns as windows } from './windows.js';

const patterns = { ...messages, ...collectives, ...sections, ...step, ...values, ...windows };

/** Gives the function that ends the profile. */
async function startProfile(path) {
  const session = new (await import('node:inspector/promises')).Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.setSamplingInterval', { interval: 250 });
  await session.post('Profiler.start');
  return async () => {
    const { profile } = await session.post('Profiler.stop');
    session.disconnect();
    writeFileSync(`${decodeURIComponent(path)}.${rank}.cpuprofile`, JSON.stringify(profile));
  };
}

async function takeTurn([name, form, content, op, ...words]) {
  const [bytes, slots, width, offset, root, x, y, z, untimed, steps] = Int32Array.from(words);
  const profilePath = words[10];
  const { prepare, [form]: run, check } = patterns[name];
  // As a literal would be in a program, the operator is an internalised string.
  const [literal] = Object.keys({ [op]: true });
  const state = prepare({ content, op: literal, bytes, slots, width, offset, root, shape: [x, y, z] });
  if (state === undefined) return 'missing';
  const endProfile = profilePath && (await startProfile(profilePath));
  world.barrierSync();
  if (untimed > 0) await run(state, untimed);
  const start = performance.now();
  await run(state, steps);
  const seconds = (performance.now() - start) / 1000;
  // Checking takes a CPU, which a rank that is still being timed may need.
  world.barrierSync();
  await endProfile?.();
  check(state);
  // Under --recover this frees the peers' logs.
  await checkpoint(0);
  return seconds;
}

function answer(seconds) {
  world.barrierSync();
  if (rank === 0) console.log(seconds);
}

await restore();
const fifo = new Socket({ fd: openSync(`${process.argv[3]}/${rank}`, 'r'), writable: false });
answer(0);
for await (const line of createInterface(fifo)) answer(await takeTurn(line.split(' ')));
