import type { RankSpec } from './messages.js';
import type { Program } from './options.js';
import type { Host, Placement } from './plan/placement.js';

export class Rank {
  incarnation: number = 0;
  localRank: number = 0;
  pid: number | undefined = undefined;
  /** It has not ended for good. */
  running: boolean = true;
  /** Its program has run to its end. */
  exiting: boolean = false;
  /** It is the cause of the job's failure, by its own word. */
  aborted: boolean = false;

  constructor(
    readonly rank: number,
    readonly program: Program,
    public host: Host,
  ) {}

  toString(): string {
    return `rank ${this.rank} on ${this.host.name}`;
  }
}

/** Where each rank is now, and where it could go. */
export class Ranks {
  readonly all: readonly Rank[];
  /** The ranks that each host that is still up has been given. */
  private readonly load: Map<Host, number>;
  private readonly singleHost: boolean;

  constructor(
    placement: Placement,
    private readonly variables: Record<string, string>,
    recover: boolean,
  ) {
    this.load = new Map(placement.hosts.map((host) => [host, 0]));
    this.all = placement.ranks.map(({ program, host }, rank) => new Rank(rank, program, host));
    for (const rank of this.all) this.settle(rank);
    // Ranks that lose their host may be spread over the spare ones.
    const [{ host }] = this.all;
    const mayMove = recover && host.route !== 'local' && placement.hosts.length > 1;
    this.singleHost = !mayMove && this.all.every((rank) => rank.host === host);
  }

  /** Numbers the hosts in the order of their first ranks. */
  hostMap(): number[] {
    const numbers = new Map(
      [...new Set(this.all.map(({ host }) => host))].map((host, index) => [host, index]),
    );
    return this.all.map(({ host }) => numbers.get(host)!);
  }

  specOf({ rank, incarnation, localRank, program, host }: Rank): Omit<RankSpec, 'stdin'> {
    const env = {
      ...this.variables,
      ...program.env,
      HAWSER_RANK: `${rank}`,
      HAWSER_SIZE: `${this.all.length}`,
      HAWSER_LOCAL_RANK: `${localRank}`,
      HAWSER_SINGLE_HOST: this.singleHost ? '1' : '0',
    };
    return {
      rank,
      incarnation,
      localRank,
      localSize: this.load.get(host)!,
      binding: host.binding,
      command: program.command,
      directory: program.directory,
      env,
    };
  }

  /** Gives the ranks that were running there. */
  loseHost(host: Host): Rank[] {
    this.load.delete(host);
    return this.all.filter((rank) => rank.host === host && rank.running);
  }

  /** The rank's own host, or if that is lost, the one that would be least crowded. */
  hostForRestart(rank: Rank): Host | undefined {
    if (this.load.has(rank.host)) return rank.host;
    const crowding = ([host, load]: [Host, number]): number => (load + 1) / host.slots;
    const open = [...this.load].filter(([host, load]) => load < host.maxSlots);
    return open.sort((a, b) => crowding(a) - crowding(b))[0]?.[0];
  }

  reincarnate(rank: Rank, host: Host): void {
    rank.incarnation++;
    rank.pid = undefined;
    rank.exiting = false;
    if (host === rank.host) return;
    rank.host = host;
    this.settle(rank);
  }

  private settle(rank: Rank): void {
    rank.localRank = this.load.get(rank.host)!;
    this.load.set(rank.host, rank.localRank + 1);
  }
}
