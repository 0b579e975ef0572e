import { isIPv4 } from 'node:net';
import { availableParallelism, hostname, networkInterfaces } from 'node:os';
import { cpuQuota } from '../../base/cpu-quota.js';
import { HawserError } from '../../base/errors.js';
import type { Binding } from '../messages.js';
import type { JobOptions, Program } from '../options.js';
import { listHosts } from './allocation.js';
import { MAX_RANKS, type HostEntry } from './hosts.js';
import { cpusPerTask, slurmAllocation, type SlurmComponent } from './slurm.js';

export interface Host {
  readonly name: string;
  /** How its agent is started. */
  readonly route: 'local' | 'rsh' | 'srun';
  /** The part of a Slurm allocation that it belongs to. */
  readonly component: SlurmComponent | undefined;
  readonly binding: Binding | undefined;
  slots: number;
  maxSlots: number;
}

export interface Placement {
  /** Also those that start with no rank. */
  readonly hosts: readonly Host[];
  readonly ranks: readonly { readonly program: Program; readonly host: Host }[];
}

/** Decides where each rank runs. */
export function placeRanks(job: JobOptions, env: NodeJS.ProcessEnv = process.env): Placement {
  const components = slurmAllocation(env);
  const slurmNodes = components?.flatMap(({ nodes }) => nodes);
  const listed = listHosts(job.hostfile, slurmNodes, env);
  const allocated = job.hostfile === undefined ? listed?.hosts : undefined;
  const pool = new HostPool(job, allocated, components ?? [], env);
  for (const entry of listed?.hosts ?? []) pool.add(entry);
  const ownHosts = job.programs.map(
    ({ hosts }) => hosts && (listed ? pool.select(hosts, listed.source) : pool.extend(hosts)),
  );
  if (pool.hosts.length === 0)
    pool.add({ name: hostname(), slots: Math.max(1, Math.floor(usableCpus() / (job.coresPerRank ?? 1))) });

  const ranks: { program: Program; host: Host }[] = [];
  const load = new Map<Host, number>();
  job.programs.forEach((program, index) => {
    const slots = ownHosts[index] ?? new Map(pool.hosts.map((host) => [host, host.slots]));
    const offers = [...slots].map(([host, count]) => {
      const used = load.get(host) ?? 0;
      // A program's own host list says how many of its ranks go there, whatever runs there already.
      const free = ownHosts[index] ? count : Math.max(0, count - used);
      const room = host.maxSlots - used;
      const quota = program.perHost ?? (job.ranksPerHost && Math.max(0, job.ranksPerHost - used));
      return { host, free: Math.min(quota ?? free, room), room, taken: 0 };
    });
    for (const host of distribute(program, offers, job, ranks.length)) {
      ranks.push({ program, host });
      load.set(host, (load.get(host) ?? 0) + 1);
    }
  });
  const allowed = ownHosts.includes(undefined) ? pool.hosts : ownHosts.flatMap((hosts) => [...hosts!.keys()]);
  return { hosts: [...new Set(allowed)], ranks };
}

interface Capacity {
  readonly host: Host;
  readonly free: number;
  /** How many it could take when oversubscribed. */
  readonly room: number;
  taken: number;
}

function distribute(
  program: Program,
  offers: Capacity[],
  { mapBy, ranksPerHost }: JobOptions,
  placed: number,
): Host[] {
  const sum = (field: 'free' | 'room'): number => offers.reduce((total, offer) => total + offer[field], 0);
  const count = program.count ?? sum('free');
  if (count === 0) refuse(`no slot is left for ${program.command[0]}; give it -n`);
  if (placed + count > MAX_RANKS)
    refuse(`${placed + count} ranks are more than the ${MAX_RANKS} that a job may have`);
  if (count > sum('room')) refuse(`${count} ranks do not fit: max_slots allows ${sum('room')}`);
  const perHost = program.perHost ?? ranksPerHost;
  if (perHost !== undefined && count > sum('free')) {
    refuse(`${count} ranks do not fit on ${offers.length} host(s) at ${perHost} a host`);
  }

  const order: Host[] = [];
  const take = (offer: Capacity): void => {
    offer.taken++;
    order.push(offer.host);
  };
  const deal = (limit: 'free' | 'room'): void => {
    for (let open = offers; order.length < count && open.length > 0;) {
      open = open.filter((offer) => offer.taken < offer[limit]);
      open.slice(0, count - order.length).forEach(take);
    }
  };
  if (mapBy === 'node') deal('free');
  else for (const offer of offers) while (order.length < count && offer.taken < offer.free) take(offer);
  deal('room');
  return mapBy === 'node' ? order : offers.flatMap(({ host, taken }) => Array<Host>(taken).fill(host));
}

/** The job's hosts, with every name for this one taken as the same. */
class HostPool {
  private readonly byKey: Map<string, Host> = new Map();
  private readonly slurmNodes: Map<string, SlurmComponent> = new Map();
  /** How many of the allocation's hosts have each short name. */
  private readonly sharers: Map<string, number> = new Map();
  private localNames: Set<string> | undefined = undefined;

  constructor(
    private readonly job: JobOptions,
    allocated: readonly HostEntry[] | undefined,
    components: readonly SlurmComponent[],
    private readonly env: NodeJS.ProcessEnv,
  ) {
    for (const component of components.toReversed())
      for (const { name } of component.nodes) this.slurmNodes.set(name, component);
    for (const name of new Set(allocated?.map(({ name }) => name.toLowerCase()))) {
      const short = shortNameOf(name);
      this.sharers.set(short, (this.sharers.get(short) ?? 0) + 1);
    }
  }

  get hosts(): Host[] {
    return [...this.byKey.values()];
  }

  add({ name, slots = 1, maxSlots = Infinity }: HostEntry): Host {
    const key = this.keyOf(name);
    const host = this.byKey.get(key) ?? this.create(name);
    this.byKey.set(key, host);
    host.slots += slots;
    host.maxSlots += maxSlots;
    return host;
  }

  /** Adds the hosts, and gives the slots that this list has on each. */
  extend(entries: readonly HostEntry[]): Map<Host, number> {
    const slots = new Map<Host, number>();
    for (const entry of entries) {
      const host = this.add(entry);
      slots.set(host, (slots.get(host) ?? 0) + (entry.slots ?? 1));
    }
    return slots;
  }

  /** Picks from the hosts that are there. A bare name has the slots that it was listed with. */
  select(entries: readonly HostEntry[], source: string): Map<Host, number> {
    const slots = new Map<Host, number>();
    for (const { name, slots: count } of entries) {
      const host = this.byKey.get(this.keyOf(name)) ?? refuse(`the host ${name} is not in ${source}`);
      slots.set(host, count === undefined ? host.slots : (slots.get(host) ?? 0) + count);
    }
    return slots;
  }

  private create(name: string): Host {
    const component = this.slurmNodes.get(name);
    const binding = bindingOf(this.job, component, this.env);
    return { name, route: this.routeTo(name), component, binding, slots: 0, maxSlots: 0 };
  }

  private keyOf(name: string): string {
    // A batch system may list full names where users, and the hosts themselves, say short ones.
    const short = shortNameOf(name.toLowerCase());
    const key = this.sharers.get(short) === 1 ? short : name.toLowerCase();
    return this.isLocal(key) ? '' : key;
  }

  private routeTo(name: string): Host['route'] {
    if (!this.slurmNodes.has(name) || this.job.rsh !== undefined)
      return this.keyOf(name) === '' ? 'local' : 'rsh';
    // A batch script already has all of its node's share. Any other shell gets it only through srun.
    return name === this.env.SLURMD_NODENAME && !this.env.SLURM_STEP_ID ? 'local' : 'srun';
  }

  private isLocal(name: string): boolean {
    const own = hostname().toLowerCase();
    if (name.toLowerCase() === own) return true;
    this.localNames ??= new Set([
      ...['localhost', '127.0.0.1', '::1', shortNameOf(own)],
      ...Object.values(networkInterfaces()).flatMap((list) => list!.map(({ address }) => address)),
    ]);
    return this.localNames.has(name.toLowerCase());
  }
}

function bindingOf(
  { bindTo, coresPerRank }: JobOptions,
  component: SlurmComponent | undefined,
  env: NodeJS.ProcessEnv,
): Binding | undefined {
  if (bindTo === 'none') return undefined;
  if (coresPerRank !== undefined) return { count: coresPerRank, unit: 'core' };
  return bindTo && { count: component?.cpusPerTask ?? cpusPerTask(env), unit: 'cpu' };
}

function shortNameOf(name: string): string {
  return isIPv4(name) ? name : name.split('.')[0];
}

function usableCpus(): number {
  return Math.min(availableParallelism(), Math.ceil(cpuQuota()));
}

function refuse(message: string): never {
  throw new HawserError('HAWSER_LAUNCH', message);
}
