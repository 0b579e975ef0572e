/** The places from `start` up to, but not including, `end`. */
export interface Places {
  readonly start: number;
  readonly end: number;
}

/** One round of the butterfly, for one rank. */
export interface Step {
  readonly peer: number;
  readonly sends: boolean;
  readonly receives: boolean;
  /** A step that hands the finished result from a parent to its child. */
  readonly down: boolean;
  /** Whether what it receives is a partial result, to be combined with its own. */
  readonly merges: boolean;
  /** Whether this rank's span comes before the peer's. */
  readonly earlier: boolean;
  /** The places that each side has heard from. On the way down, the child's side is its subtree. */
  readonly mine: Places;
  readonly theirs: Places;
}

export function covers(span: Places, place: number): boolean {
  return span.start <= place && place < span.end;
}

export function floorPowerOfTwo(value: number): number {
  return 2 ** (31 - Math.clz32(value));
}

/**
 * A communicator's ranks in a line, and this rank's part in the butterfly over them: a binomial tree up to each
 * host's leader, recursive doubling among the leaders, and the trees down again. It joins only neighbouring spans,
 * so a reduction over it keeps the order of the line.
 */
export class Topology {
  readonly place: number;
  readonly steps: readonly Step[];
  private readonly places: Int32Array;

  /** @param line The rank at each place. */
  constructor(
    readonly line: readonly number[],
    hosts: readonly number[],
    rank: number,
  ) {
    this.places = new Int32Array(line.length);
    line.forEach((member, place) => (this.places[member] = place));
    this.place = this.places[rank];
    const all = line.map((_, place) => place);
    const leaders = all.filter((place) => place === 0 || hosts[line[place]] !== hosts[line[place - 1]]);
    this.steps = butterfly(line, leaders.length === 1 ? all : leaders, this.place);
  }

  placeOf(rank: number): number {
    return this.places[rank];
  }

  /** The rank at a place, counting round the line as a ring. */
  at(place: number): number {
    const size = this.line.length;
    return this.line[((place % size) + size) % size];
  }
}

/** The line that keeps each host's ranks together, in order of their first. */
export function lineByHost(hosts: readonly number[]): number[] {
  const members = new Map<number, number[]>(hosts.map((host) => [host, []]));
  hosts.forEach((host, rank) => members.get(host)!.push(rank));
  return [...members.values()].flat();
}

function butterfly(line: readonly number[], leaders: readonly number[], place: number): Step[] {
  const up: Step[] = [];
  const across: Step[] = [];
  const step = (mine: Places, theirs: Places, sends: boolean, receives: boolean, down: boolean): Step => {
    return {
      peer: line[theirs.start],
      sends,
      receives,
      down,
      merges: receives && !down,
      earlier: mine.start < theirs.start,
      mine,
      theirs,
    };
  };
  /** Joins two neighbouring spans under the first. False once this rank has handed its own to a parent. */
  const join = (start: number, middle: number, end: number): boolean => {
    const [parent, child] = [
      { start, end: middle },
      { start: middle, end },
    ];
    up.push(
      place === start ? step(parent, child, false, true, false) : step(child, parent, true, false, false),
    );
    return place === start;
  };
  const startOf = (group: number): number => leaders[group] ?? line.length;

  const group = leaders.findLastIndex((leader) => leader <= place);
  const [first, end] = [startOf(group), startOf(group + 1)];
  let leading = true;
  for (let width = 1; leading && width < end - first; width *= 2) {
    const start = place - ((place - first) % (2 * width));
    if (start + width < end) leading = join(start, start + width, Math.min(start + 2 * width, end));
  }

  // Doubling needs a power of two, so the first groups pair off.
  const corners = floorPowerOfTwo(leaders.length);
  const pairs = leaders.length - corners;
  const corner = group < 2 * pairs ? group >> 1 : group - pairs;
  const cornerStart = (index: number): number => startOf(index + Math.min(index, pairs));
  if (leading && corner < pairs)
    leading = join(cornerStart(corner), startOf(2 * corner + 1), cornerStart(corner + 1));

  for (let width = 1; leading && width < corners; width *= 2) {
    const [mine, theirs] = [corner, corner ^ width].map((index) => ({
      start: cornerStart(index & -width),
      end: cornerStart((index & -width) + width),
    }));
    across.push({ ...step(mine, theirs, true, true, false), peer: line[cornerStart(corner ^ width)] });
  }

  const down = up.toReversed().map(({ mine, theirs, sends }) => step(mine, theirs, !sends, sends, true));
  return [...up, ...across, ...down];
}
