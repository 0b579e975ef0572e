// Boots QEMU guests that have soft-RoCE devices and see the host's files, and runs commands in them.
import { execFile, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { PassThrough } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { deliver, forward, listen, post } from './channel.js';

const here = dirname(fileURLToPath(import.meta.url));
const searchPath = `${process.env.PATH}:${dirname(process.execPath)}:/usr/sbin:/sbin:/dev/bin`;
const PACKAGES = {
  'qemu-system-x86_64': 'qemu-system-x86',
  busybox: 'busybox-static',
  cpio: 'cpio',
  depmod: 'kmod',
  rdma: 'iproute2',
  ibv_devinfo: 'ibverbs-utils ibverbs-providers',
};
// Room for the largest RoCE packet, of 4,096 bytes: emulation costs by the packet.
const LINK_MTU = 4200;

/** Why guests cannot run here, or undefined. */
export function guestProblem() {
  if (process.arch !== 'x64') return 'the soft-RoCE guest needs an x86-64 host';
  const found = (program) => searchPath.split(':').some((folder) => existsSync(`${folder}/${program}`));
  const missing = Object.keys(PACKAGES).filter((program) => !found(program));
  if (missing.length === 0) return undefined;
  return `the soft-RoCE guest needs: apt-get install ${missing.map((name) => PACKAGES[name]).join(' ')}`;
}

export function hostHasRdma() {
  return existsSync('/dev/infiniband') && readdirSync('/dev/infiniband').some((n) => n.startsWith('uverbs'));
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const qemuValue = (text) => text.replaceAll(',', ',,');
const addressOf = (guest, link) => `10.77.${link}.${guest + 1}`;

/**
 * The end of the guest's init. QEMU 7.2 can leave a CPU looping in code that another has just patched. The kernel patches
 * itself as modules load and when its random pool is ready, so a second CPU starts only after both.
 */
function startScript(names, guest, writable) {
  const alone = names.length === 1;
  const node = shellWord(process.execPath);
  const hosts = names.map((name, index) => `${addressOf(index, 0)} ${name}`).join('\n');
  const rsh = `#!/bin/sh\nexec ${node} ${shellWord(`${here}/rsh.js`)} "$@"`;
  const links = (alone ? [0] : [0, 1]).map(
    (link) => `
      ip address add ${addressOf(guest, link)}/24 dev eth${link}
      ip link set eth${link} mtu ${LINK_MTU} up
      inside rdma link add rxe${link} type rxe netdev eth${link}`,
  );
  return `
    inside() { chroot /merged /usr/bin/env PATH=${shellWord(searchPath)} "$@"; }
    ${writable === undefined ? '' : `mount_host writable ${shellWord(`/merged${writable}`)} rw`}
    head -c 1 /merged/dev/random > /dev/null
    hostname ${names[guest]}
    echo ${shellWord(`127.0.0.1 localhost\n${hosts}`)} > /merged/etc/hosts
    mkdir /merged/dev/bin
    echo ${shellWord(rsh)} > /merged/dev/bin/guest-rsh
    chmod +x /merged/dev/bin/guest-rsh
    echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
    ip link set lo up
    ${alone ? 'modprobe dummy numdummies=1; ip link set dummy0 name eth0' : 'modprobe virtio_net'}
    ${links.join('')}
    chmod 666 /merged/dev/infiniband/*
    ${alone ? 'echo 1 > /sys/devices/system/cpu/cpu1/online' : ''}
    ulimit -n 65536
    inside ${node} ${shellWord(`${here}/agent.js`)}`;
}

function qemuArguments(image, folder, guest, count, writable) {
  const share = (tag, path, mode) => [
    '-virtfs',
    `local,path=${qemuValue(path)},mount_tag=${tag},security_model=none,multidevs=remap,readonly=${mode}`,
  ];
  const links = (count === 1 ? [] : [0, 1]).flatMap((link) => [
    '-netdev',
    `stream,id=link${link},server=${guest === 0 ? 'on' : 'off'},addr.type=unix,addr.path=link${link}`,
    '-device',
    `virtio-net-pci,netdev=link${link},mac=52:54:00:77:0${link}:0${guest + 1},romfile=`,
  ]);
  // With room for only one CPU, QEMU drops the guest's memory barriers. virtio can then miss a kick, and a link stops for good.
  const cpus = `${count === 1 ? 2 : 1},maxcpus=2`;
  return [
    // QEMU works SSE4.2's CRC out bit by bit, and without it Hawser uses a table. RDRAND fills the random pool at once.
    ...['-accel', 'tcg,thread=multi', '-cpu', 'Westmere,-sse4.2,+rdrand', '-smp', cpus, '-m', '2048'],
    ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', `${image}/kernel`, '-initrd', `${image}/initramfs`],
    ...[
      '-append',
      'console=ttyS0 quiet panic=-1 mitigations=off norandmaps cryptomgr.notests no_timer_check tsc=reliable maxcpus=1',
    ],
    ...share('host', '/', 'on'),
    ...share('setup', `${folder}/setup${guest}`, 'on'),
    ...(writable === undefined ? [] : share('writable', writable, 'off')),
    ...['-chardev', `socket,id=agent,path=agent${guest}`],
    ...['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=agent'],
    ...links,
  ];
}

/** A command in a guest, shaped like a ChildProcess. A death by signal is a status of 128 and up. */
class GuestProcess extends EventEmitter {
  stdin = new PassThrough();
  stdout = new PassThrough();
  stderr = new PassThrough();
  #send;

  constructor(send) {
    super();
    this.#send = send;
    forward(this.stdin, 'stdin', send);
  }

  kill(signal = 'SIGTERM') {
    this.#send({ type: 'kill', signal });
  }

  hear(message) {
    if (message.type === 'exit') setImmediate(() => this.emit('close', message.status, null));
    else deliver(message, this[message.type]);
  }
}

/** One guest, or two that are joined by two links. */
export class Guests {
  #names;
  #machines = [];
  #agents = new Map();
  #running = new Map();
  #started = 0;
  /** What the kernels have printed. */
  console = '';

  /** @param writable A folder whose changes reach the host, once a guest has run `sync`. */
  static async boot(names, writable) {
    const problem = guestProblem();
    if (problem !== undefined) throw new Error(problem);
    const image = (await promisify(execFile)(`${here}/build-image`)).stdout.trim();
    const guests = new Guests();
    guests.#names = names;
    const folder = mkdtempSync(`${tmpdir()}/soft-roce-`);
    try {
      const booting = [];
      for (const guest of names.keys()) {
        const { ready } = await guests.#launch(image, folder, guest, writable);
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

  async #launch(image, folder, guest, writable) {
    mkdirSync(`${folder}/setup${guest}`);
    writeFileSync(`${folder}/setup${guest}/start`, startScript(this.#names, guest, writable));
    const server = createServer().listen(`${folder}/agent${guest}`).unref();
    const qemu = ['qemu-system-x86_64', ...qemuArguments(image, folder, guest, this.#names.length, writable)];
    // The guest dies with this process, and a Ctrl-C goes to the command, not to QEMU.
    const machine = spawn('setpriv', ['--pdeathsig', 'KILL', ...qemu], { cwd: folder, detached: true });
    this.#machines.push(machine);
    for (const stream of [machine.stdout, machine.stderr])
      stream.on('data', (text) => (this.console += text));
    const stopped = once(machine, 'close').then(() => {
      const error = new Error(`guest ${this.#names[guest]} stopped:\n${this.console}`);
      for (const child of this.#running.values()) child.emit('error', error);
      this.#running.clear();
      throw error;
    });
    const [agent] = await Promise.race([once(server, 'connection'), stopped]);
    server.close();
    this.#agents.set(this.#names[guest], agent);
    const hello = new Promise((resolve) =>
      listen(agent, (message) => (message.type === 'ready' ? resolve() : this.#route(message))),
    );
    // The next guest connects to this one's links.
    while (this.#names.length > 1 && !existsSync(`${folder}/link1`) && machine.exitCode === null) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    return { ready: Promise.race([hello, stopped]) };
  }

  #route(message) {
    if (message.to !== 'host') return post(this.#agents.get(message.to), message);
    this.#running.get(message.id)?.hear(message);
    if (message.type === 'exit') this.#running.delete(message.id);
  }

  spawn(name, command, args, { cwd = process.cwd(), env = process.env } = {}) {
    const id = `host:${this.#started++}`;
    const send = (message) => this.#route({ ...message, id, to: name });
    env = { ...env, PATH: searchPath, SOFT_ROCE_HOSTS: this.#names.join() };
    send({ type: 'start', from: 'host', argv: [command, ...args], cwd, env });
    const child = new GuestProcess(send);
    this.#running.set(id, child);
    return child;
  }

  close() {
    this.#running.clear();
    for (const machine of this.#machines) machine.kill('SIGKILL');
  }
}
