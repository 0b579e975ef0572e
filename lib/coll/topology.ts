/** The most ranks that meet in one step within a host. A board reduces that many operands at once. */
export const RADIX = 8;

/** The places from `start` up to, but not including, `end`. */
export interface Places {
  readonly start: number;
  readonly end: number;
}

/** Neighbouring places, and the rank that speaks for them. */
export interface Branch extends Places {
  readonly rank: number;
}

/** Neighbouring branches, in the order of the line. One is this rank's. */
export type Meeting = readonly Branch[];

/** One rank's part in a tree over the line. */
export interface Route {
  /** Those in which it hears from its children, from the leaves up. */
  readonly gathers: readonly Meeting[];
  /** What it then speaks for. */
  readonly own: Places;
  readonly parent: number | undefined;
  /** If it has no parent: those in which every branch hears from every other. */
  readonly exchanges: readonly Meeting[];
}

/** Where neighbouring spans become one. */
interface Join {
  /** Where each starts, and where the last ends. */
  readonly bounds: readonly number[];
  /** In recursive doubling, the place that stands for each. */
  readonly corners?: readonly number[];
}

function floorPowerOfTwo(value: number): number {
  return 2 ** (31 - Math.clz32(value));
}

/**
 * A communicator's ranks in a line, and this rank's joins over it: a tree up to each cluster's leader, and then
 * recursive doubling among the leaders. It joins only neighbouring spans, so a reduction keeps the order of the line.
 */
export class Topology {
  readonly place: number;
  readonly clusters: number;
  private readonly places: Int32Array;
  private readonly joins: readonly Join[];

  /**
   * @param line The rank at each place.
   * @param clusterOf Consecutive ranks with one answer make a cluster.
   */
  constructor(
    readonly line: readonly number[],
    clusterOf: (rank: number) => number,
    rank: number,
  ) {
    this.places = new Int32Array(line.length);
    const leaders: number[] = [];
    line.forEach((member, place) => {
      this.places[member] = place;
      if (place === 0 || clusterOf(member) !== clusterOf(line[place - 1])) leaders.push(place);
    });
    this.place = this.places[rank];
    this.clusters = leaders.length;
    const cluster = leaders.findLastIndex((leader) => leader <= this.place);
    const startOf = (index: number): number => leaders[index] ?? line.length;
    this.joins = [
      ...joinsWithin(startOf(cluster), startOf(cluster + 1), this.place),
      ...joinsAcross(leaders.length, cluster, startOf),
    ];
  }

  placeOf(rank: number): number {
    return this.places[rank];
  }

  /** The rank at a place, counting round the line as a ring. */
  at(place: number): number {
    const size = this.line.length;
    return this.line[((place % size) + size) % size];
  }

  /** The tree whose top is `root`. */
  routeTo(root: number): Route {
    return this.route(this.places[root], () => undefined);
  }

  /** Leaves the whole at every rank that has no parent. Within a lone cluster, up to `widest` branches exchange at the top. */
  routeToAll(widest: number): Route {
    return this.route(0, (join) => {
      const flat = this.clusters === 1 && join === this.joins.at(-1) && join.bounds.length - 1 <= widest;
      return flat ? join.bounds : join.corners;
    });
  }

  private route(top: number, exchangersOf: (join: Join) => readonly number[] | undefined): Route {
    const { line, place } = this;
    const speakerOf = (start: number, end: number): number => (start <= top && top < end ? top : start);
    const gathers: Meeting[] = [];
    const exchanges: Meeting[] = [];
    let own = { start: place, end: place + 1 };
    for (const join of this.joins) {
      const { bounds } = join;
      const exchangers = exchangersOf(join);
      const meeting = bounds.slice(1).map((end, index) => {
        const start = bounds[index];
        return { start, end, rank: line[exchangers?.[index] ?? speakerOf(start, end)] };
      });
      if (exchangers !== undefined) {
        exchanges.push(meeting);
        continue;
      }
      const whole = { start: bounds[0], end: bounds.at(-1)! };
      const speaker = speakerOf(whole.start, whole.end);
      if (speaker !== place) return { gathers, own, parent: line[speaker], exchanges };
      gathers.push(meeting);
      own = whole;
    }
    return { gathers, own, parent: undefined, exchanges };
  }
}

/** The line that keeps each host's ranks together, in order of their first. */
export function lineByHost(hosts: readonly number[]): number[] {
  const members = new Map<number, number[]>(hosts.map((host) => [host, []]));
  hosts.forEach((host, rank) => members.get(host)!.push(rank));
  return [...members.values()].flat();
}

function joinsWithin(first: number, end: number, place: number): Join[] {
  const joins = [];
  for (let width = 1; width < end - first; width *= RADIX) {
    const start = place - ((place - first) % (RADIX * width));
    const last = Math.min(start + RADIX * width, end);
    const bounds = [];
    for (let bound = start; bound < last; bound += width) bounds.push(bound);
    if (bounds.length > 1) joins.push({ bounds: [...bounds, last] });
  }
  return joins;
}

function joinsAcross(clusters: number, cluster: number, startOf: (cluster: number) => number): Join[] {
  // Doubling needs a power of two, so the first clusters pair off.
  const corners = floorPowerOfTwo(clusters);
  const pairs = clusters - corners;
  const corner = cluster < 2 * pairs ? cluster >> 1 : cluster - pairs;
  const cornerStart = (index: number): number => startOf(index + Math.min(index, pairs));
  const joins: Join[] = [];
  if (corner < pairs) joins.push({ bounds: [0, 1, 2].map((step) => startOf(2 * corner + step)) });
  for (let width = 1; width < corners; width *= 2) {
    const low = corner & -(2 * width);
    joins.push({
      bounds: [low, low + width, low + 2 * width].map(cornerStart),
      corners: [corner & ~width, corner | width].map(cornerStart),
    });
  }
  return joins;
}
