// Test hosts: network namespaces with their own host names, each plugged into one bridge for each link.
// The namespaces have no names and touch nothing of the machine's, so any number of rigs can run at once.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const script = (name) => fileURLToPath(new URL(name, import.meta.url));
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
const NAMESPACES = ['--net', '--uts', '--mount'];
const AS_ROOT = process.getuid() === 0 ? [] : ['--user', '--map-root-user'];

/** Why test hosts cannot be made here, or undefined. */
export function whyNoHosts() {
  const trial =
    'ip link add v0 type veth peer name v1 && ip link add br0 type bridge && nft list tables && tc qdisc';
  const { status, stderr, error } = spawnSync('unshare', [...AS_ROOT, ...NAMESPACES, 'sh', '-c', trial], {
    env,
  });
  if (status === 0) return undefined;
  return `test hosts need iproute2, nftables, and root or user namespaces (${error?.message ?? String(stderr).trim()})`;
}

export class Host {
  #keeper;
  #ended;

  constructor(name, [file, ...args], folder = '') {
    this.name = name;
    // Detached, so that Ctrl-C does not stop it from cleaning up.
    this.#keeper = spawn(file, [...args, script('keeper'), name, folder], { env, detached: true });
    this.#ended = once(this.#keeper, 'exit');
    this.pid = this.#keeper.pid;
  }

  async ready() {
    const [said, complaint] = await Promise.all([text(this.#keeper.stdout), text(this.#keeper.stderr)]);
    if (said !== 'ready\n') throw new Error(`cannot make the test host ${this.name}: ${complaint.trim()}`);
  }

  /** The command line that runs `words` on this host. It execs, so the process id is the command's own. */
  command(...words) {
    return [script('enter'), String(this.pid), ...words];
  }

  /** Runs a script as root and gives its output. The first command that fails rejects. */
  async shell(commands) {
    const [file, ...args] = this.command('sh', '-ec', commands);
    return (await promisify(execFile)(file, args, { env })).stdout;
  }

  /** Kills every process on this host, and takes it off the network. */
  async stop() {
    this.#keeper.stdin.destroy();
    await this.#ended;
  }
}

function plugIn(host, index, link) {
  const port = `port${link}-${index}`;
  return `ip link add ${port} type veth peer name net${link} netns ${host.pid}; ip link set ${port} master link${link} up`;
}

function configure(index, link, families) {
  const commands = [`ip link set net${link} up`];
  if (families.includes(4)) commands.push(`ip address add 10.88.${link}.${index + 1}/24 dev net${link}`);
  if (families.includes(6))
    commands.push(`ip address add fd88:${link}::${index + 1}/64 dev net${link} nodad`);
  // The kernel takes up to a second to mark a link as running, and until then programs do not see it.
  commands.push(`until ip -o link show net${link} | grep -q 'state UP'; do sleep 0.02; done`);
  return commands.join('\n');
}

/**
 * Host number H, from 1, has on link L, from 0, the interface netL at 10.88.L.H/24 and, if asked, fd88:L::H/64.
 * Gives the `hosts` by name, the `hub` that holds the bridges, the path of `rsh`, and `stop`.
 */
export async function startHosts({ names = ['a', 'b'], links = 2, families = [4] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'hawser-hosts-'));
  const hub = new Host('hub', ['unshare', ...AS_ROOT, ...NAMESPACES], folder);
  const hosts = [];
  const stop = async () => {
    await Promise.all([...hosts, hub].map((host) => host.stop()));
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    await hub.ready();
    hosts.push(...names.map((name) => new Host(name, hub.command('unshare', ...NAMESPACES))));
    await Promise.all(hosts.map((host) => host.ready()));
    const eachLink = (commandsFor) =>
      Array.from({ length: links }, (_, link) => commandsFor(link)).join('\n');
    await hub.shell(eachLink((link) => `ip link add link${link} up type bridge mcast_snooping 0`));
    await hub.shell(hosts.map((host, index) => eachLink((link) => plugIn(host, index, link))).join('\n'));
    await Promise.all(
      hosts.map((host, index) => host.shell(eachLink((link) => configure(index, link, families)))),
    );
    for (const host of hosts) writeFileSync(join(folder, `${host.name}.pid`), String(host.pid));
    symlinkSync(script('rsh'), join(folder, 'rsh'));
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    hosts: Object.fromEntries(hosts.map((host) => [host.name, host])),
    hub,
    rsh: join(folder, 'rsh'),
    stop,
  };
}
