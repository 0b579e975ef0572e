// Boots QEMU guests that have soft-RoCE devices and see the host's files, and runs commands in them.
import { type ChildProcess, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { PassThrough } from 'node:stream';
import { type Body, deliver, forward, listen, type Message, post } from './channel.js';
import { guestImage, SEARCH_PATH, TOOL_ENVIRONMENT } from './host.js';
import { qemuArguments, startScript } from './machine.js';

/** A command in a guest, shaped like a ChildProcess. A death by signal is a status of 128 and up. */
export class GuestProcess extends EventEmitter {
  readonly stdin: PassThrough = new PassThrough();
  readonly stdout: PassThrough = new PassThrough();
  readonly stderr: PassThrough = new PassThrough();

  constructor(private readonly send: (message: Body) => void) {
    super();
    forward(this.stdin, 'stdin', send);
  }

  kill(signal: NodeJS.Signals = 'SIGTERM'): void {
    this.send({ type: 'kill', signal });
  }

  hear(message: Message): void {
    if (message.type === 'exit') setImmediate(() => this.emit('close', message.status, null));
    else if (message.type === 'stdout' || message.type === 'stderr') deliver(message, this[message.type]);
  }
}

/** One guest, or two that are joined by two links. */
export class Guests {
  private readonly machines: ChildProcess[] = [];
  private readonly agents: Map<string, Socket> = new Map();
  private readonly running: Map<string, GuestProcess> = new Map();
  private started: number = 0;
  /** What the kernels have printed. */
  console: string = '';

  private constructor(private readonly names: readonly string[]) {}

  /** @param writable A folder whose changes reach the host, once a guest has run `sync`. */
  static async boot(names: readonly string[], writable?: string): Promise<Guests> {
    const image = await guestImage();
    const guests = new Guests(names);
    const folder = mkdtempSync(`${tmpdir()}/soft-roce-`);
    try {
      const booting = [];
      for (const guest of names.keys()) {
        const { ready } = await guests.launch(image, folder, guest, writable);
        booting.push(ready);
      }
      await Promise.all(booting);
      return guests;
    } catch (error) {
      guests.close();
      throw error;
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  private async launch(
    image: string,
    folder: string,
    guest: number,
    writable: string | undefined,
  ): Promise<{ ready: Promise<void> }> {
    mkdirSync(`${folder}/setup${guest}`);
    writeFileSync(`${folder}/setup${guest}/start`, startScript(this.names, guest, writable));
    const server = createServer().listen(`${folder}/agent${guest}`).unref();
    const qemu = ['qemu-system-x86_64', ...qemuArguments(image, folder, guest, this.names.length, writable)];
    // The guest dies with this process, and a Ctrl-C goes to the command, not to QEMU.
    const machine = spawn('setpriv', ['--pdeathsig', 'KILL', ...qemu], {
      cwd: folder,
      detached: true,
      env: TOOL_ENVIRONMENT,
    });
    this.machines.push(machine);
    for (const stream of [machine.stdout, machine.stderr])
      stream.on('data', (text) => (this.console += text));
    const stopped = once(machine, 'close').then(() => {
      const error = new Error(`guest ${this.names[guest]} stopped:\n${this.console}`);
      for (const child of this.running.values()) child.emit('error', error);
      this.running.clear();
      throw error;
    });
    const [agent] = await Promise.race([once(server, 'connection'), stopped]);
    server.close();
    this.agents.set(this.names[guest], agent);
    const hello = new Promise<void>((resolve) =>
      listen(agent, (message) => (message.type === 'ready' ? resolve() : this.route(message))),
    );
    // The next guest connects to this one's links.
    while (this.names.length > 1 && !existsSync(`${folder}/link1`) && machine.exitCode === null) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    return { ready: Promise.race([hello, stopped]) };
  }

  private route(message: Message): void {
    if (message.to !== 'host') return post(this.agents.get(message.to)!, message);
    this.running.get(message.id)?.hear(message);
    if (message.type === 'exit') this.running.delete(message.id);
  }

  spawn(
    name: string,
    command: string,
    args: readonly string[],
    { cwd = process.cwd(), env = process.env }: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
  ): GuestProcess {
    const id = `host:${this.started++}`;
    const send = (message: Body): void => this.route({ ...message, id, to: name });
    env = { ...env, PATH: SEARCH_PATH, SOFT_ROCE_HOSTS: this.names.join() };
    send({ type: 'start', from: 'host', argv: [command, ...args], cwd, env });
    const child = new GuestProcess(send);
    this.running.set(id, child);
    return child;
  }

  close(): void {
    this.running.clear();
    for (const machine of this.machines) machine.kill('SIGKILL');
  }
}
