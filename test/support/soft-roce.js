import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Guests } from '../../dist/lib/soft-roce/guests.js';
import { guestProblem, hostHasRdma } from '../../dist/lib/soft-roce/host.js';
import { cli, root, skipUnless } from './run.js';

/** For tap's `skip` option, on a test that calls `softRoce`. */
export const skipSoftRoce = () => skipUnless(hostHasRdma() || !guestProblem(), guestProblem());
/** The same for `softRoceGuest` and `softRocePair`. */
export const skipGuests = () => skipUnless(!guestProblem(), guestProblem());

/** A place to run commands. `start`, `run` and `hawser` are as in run.js. */
class Machine {
  constructor(spawnThere) {
    this.spawn = spawnThere;
  }

  start(command, args, { env, input, cwd = root, timeoutMs = 400_000 } = {}) {
    const child = this.spawn(command, args, { cwd, env: { ...process.env, NODE_OPTIONS: '', ...env } });
    const timer = setTimeout(() => child.kill('SIGKILL'), timeoutMs).unref();
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    }
    if (input !== null) child.stdin.end(input);
    const finished = once(child, 'close')
      .then(([status, signal]) => ({ status, signal, ...output }))
      .finally(() => clearTimeout(timer));
    return { child, output, finished };
  }

  run(command, args, options) {
    return this.start(command, args, options).finished;
  }

  hawser(args, options) {
    return this.run(process.execPath, [cli, ...args], options);
  }

  /** Gives a shell script's output, and throws if it fails. */
  async shell(script) {
    const { status, stdout, stderr } = await this.run('sh', ['-ec', script]);
    if (status !== 0) throw new Error(`"${script}" ended with status ${status}: ${stderr}`);
    return stdout;
  }

  /** How many packets the RDMA devices have received. */
  async rdmaPackets() {
    const counts = await this.shell(
      'cat /sys/class/infiniband/*/ports/*/hw_counters/rcvd_pkts 2>/dev/null ||' +
        'cat /sys/class/infiniband/*/ports/*/counters/port_rcv_packets',
    );
    return counts.split('\n').reduce((sum, count) => sum + Number(count), 0);
  }
}

async function boot(t, names) {
  const guests = await Guests.boot(names);
  t.teardown(() => guests.close());
  return names.map((name) => new Machine((...call) => guests.spawn(name, ...call)));
}

/** A guest with one soft-RoCE device, rxe0 on eth0, until the test `t` ends. */
export async function softRoceGuest(t) {
  const [guest] = await boot(t, ['a']);
  return guest;
}

/** A machine with an RDMA device: the host if it has one, else a guest. */
export async function softRoce(t) {
  return hostHasRdma() ? new Machine(spawn) : softRoceGuest(t);
}

/** Guests a and b, with rxe0 on eth0 and rxe1 on eth1. In a, use `--host a,b --rsh guest-rsh`. */
export async function softRocePair(t) {
  const [a, b] = await boot(t, ['a', 'b']);
  return { a, b };
}
