// Runs a command on an RDMA device, as if in this process's place.
import { spawn } from 'node:child_process';
import { type EventEmitter, once } from 'node:events';
import { messageOf } from '../base/errors.js';
import { statusOfSignal } from '../launcher/ending.js';
import { Guests } from './guests.js';
import { hostHasRdma } from './host.js';

/** As `env` and `timeout` say that the failure is not the command's. */
const GUEST_FAILED = 125;

async function attend(child: EventEmitter & { kill(signal: NodeJS.Signals): void }): Promise<number> {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  const [status, signal] = await once(child, 'close');
  return status ?? statusOfSignal(signal);
}

async function inGuests(names: string[], command: string, args: string[]): Promise<number> {
  const guests = await Guests.boot(names, process.cwd() === '/' ? undefined : process.cwd());
  try {
    const child = guests.spawn(names[0], command, args);
    process.stdin.pipe(child.stdin);
    for (const name of ['stdout', 'stderr'] as const) {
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

/** Gives the command's exit status. */
export async function runOnRdma([command, ...args]: string[], pair: boolean): Promise<number> {
  try {
    if (!pair && hostHasRdma()) return await attend(spawn(command, args, { stdio: 'inherit' }));
    return await inGuests(pair ? ['a', 'b'] : ['a'], command, args);
  } catch (error) {
    console.error(`hawser: ${messageOf(error)}`);
    return GUEST_FAILED;
  }
}
