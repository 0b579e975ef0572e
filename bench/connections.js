// Compares a connection with a job of two on the same rail: node bench/connections.js [CASE...]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { cli, env, root } from './commands.js';
import { runCases } from './page.js';
import { inTurn, median, paired } from './rounds.js';
import { markdownTable, short } from './table.js';

const PROGRAM = 'bench/programs/connection.js';
const JOB = ['-n', 2, '--bind-to', 'core', '--sm-single-copy', 0];
const LAUNCHES = 3;
/** V8 compiles on threads that get little time while both ends spin. */
const WARM_TURNS = { sync: 35, awaited: 20, short: 10, long: 5 };
const TURNS = 15;
/** Until the last pair has stopped spinning. */
const PAUSE_MS = 3;
const IDLE = 200;
const FIGURES = {
  sync: ['Latency, 8 B, Sync', 'µs'],
  awaited: ['Latency, 8 B, awaited', 'µs'],
  short: ['Bandwidth, 16 KiB', 'MB/s'],
  long: ['Bandwidth, 1 MiB', 'MB/s'],
};

function start(btl, command, ...args) {
  const options = { cwd: root, env: { ...env, HAWSER_BTL: btl }, stdio: ['pipe', 'pipe', 'inherit'] };
  const child = spawn(command, args.map(String), options);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    input: child.stdin,
    ended: once(child, 'close'),
    next: async () => JSON.parse((await lines.next()).value),
  };
}

async function connection(btl, idle) {
  const on = (cpu, ...args) => start(btl, 'taskset', '-c', cpu, process.execPath, PROGRAM, ...args);
  const server = on(0, 'listen', idle);
  return { ...server, client: on(1, 'connect', idle, await server.next()) };
}

async function measure(pair, figure) {
  await sleep(PAUSE_MS);
  pair.input.write(`${figure}\n`);
  return pair.next();
}

/** The pairs stay alive and take short turns, since a virtual machine's CPUs move nearer and further within seconds. */
async function compare(btl) {
  const results = Object.fromEntries(Object.keys(FIGURES).map((figure) => [figure, [[], [], []]]));
  for (let launch = 0; launch < LAUNCHES; launch++) {
    const job = start(btl, process.execPath, cli, 'run', ...JOB, PROGRAM, 'job');
    const pairs = [job, await connection(btl, 0), await connection(btl, IDLE)];
    for (const figure of Object.keys(FIGURES)) {
      for (let turn = -WARM_TURNS[figure]; turn < TURNS; turn++) {
        for (const index of inTurn([...pairs.keys()], Math.abs(turn))) {
          const value = await measure(pairs[index], figure);
          if (turn >= 0) results[figure][index].push(value);
        }
      }
    }
    await Promise.all(pairs.map(({ input, ended }) => input.end() && ended));
  }
  return Object.entries(results).map(([figure, [job, ...connections]]) => {
    const [label, unit] = FIGURES[figure];
    const cell = (values) => `${short(median(values))} ${unit}`;
    const against = (values) => `${cell(values)} (${paired(values, job).middle.toFixed(2)}x)`;
    return [btl, label, cell(job), ...connections.map(against)];
  });
}

async function opening(btl) {
  const { first, later } = await (await connection(btl, 'openings')).client.next();
  return [
    btl,
    '`connect` and one round trip',
    '',
    `${short(later)} ms; a process's first, ${short(first)} ms`,
    '',
  ];
}

const caseOf = async (btl) => [...(await compare(btl)), await opening(btl)];
await runCases('connections', { sm: caseOf, tcp: caseOf }, (lines) =>
  markdownTable([['Rail', 'Case', 'Job', 'Connection', `Beside ${IDLE} idle ones`], ...lines]),
);
