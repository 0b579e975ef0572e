// What ci/soft-roce and ci/soft-roce-pair share: run this process's arguments, as if in its place.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { basename } from 'node:path';
import { Guests } from './guests.js';

const RIG_FAILED = 125;

async function attend(child) {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill(signal));
  const [status, signal] = await once(child, 'close');
  return status ?? 128 + constants.signals[signal];
}

async function inGuests(names, command, args) {
  const guests = await Guests.boot(names, process.cwd() === '/' ? undefined : process.cwd());
  try {
    const child = guests.spawn(names[0], command, args);
    process.stdin.pipe(child.stdin);
    for (const name of ['stdout', 'stderr']) {
      child[name].on('data', (chunk) => process[name].write(chunk));
      process[name].on('error', () => child.kill('SIGTERM'));
    }
    const status = await attend(child);
    await Promise.all(names.map((name) => once(guests.spawn(name, 'sync', []), 'close')));
    return status;
  } finally {
    guests.close();
    process.stdin.destroy();
  }
}

/** With no guests named, the command runs on the host. */
export async function runArguments(names) {
  const [script, command, ...args] = process.argv.slice(1);
  try {
    if (command === undefined) throw new Error('give a command to run, with its arguments');
    process.exitCode = await (names.length === 0
      ? attend(spawn(command, args, { stdio: 'inherit' }))
      : inGuests(names, command, args));
  } catch (error) {
    console.error(`${basename(script)}: ${error.message}`);
    process.exitCode = RIG_FAILED;
  }
}
