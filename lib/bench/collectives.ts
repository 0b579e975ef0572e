// The collectives that OSU measures. The command line reads their table, so this loads none of the stack.
import type { Communicator, Layout, Pending } from 'hawser';
import type { Case, Loop } from './benchmark.js';
import { type Elements, fillPattern, fillTerms, hasPattern, hasSums, touched } from './pattern.js';

const ROOT = 0;

/** A call's arguments on one rank. */
interface Buffers {
  readonly data: Elements;
  readonly into: Elements;
  /** Only for a call that names its counts. */
  readonly layout?: Layout;
  readonly layouts?: { send: Layout; recv: Layout };
  /** `data` and `into`, cut into their parts. */
  readonly sends: Elements[];
  readonly receives: Elements[];
}

export interface Collective {
  readonly title: string;
  /** By default, every rank sends and receives. */
  readonly flow?: 'fromRoot' | 'toRoot' | 'none';
  /** Whether `data` has a part for each rank. */
  readonly splits?: boolean;
  /** Whether `into` has a part from each rank. */
  readonly collects?: boolean;
  readonly reduces?: boolean;
  readonly namesCounts?: boolean;
  blocking(comm: Communicator, buffers: Buffers): void;
  start(comm: Communicator, buffers: Buffers): Pending<void>;
}

const gather: Collective = {
  title: 'Gather',
  flow: 'toRoot',
  collects: true,
  blocking: (comm, { data, into, layout }) => comm.gatherSync(data, into, ROOT, layout),
  start: (comm, { data, into, layout }) => comm.gather(data, into, ROOT, layout),
};

const scatter: Collective = {
  title: 'Scatter',
  flow: 'fromRoot',
  splits: true,
  blocking: (comm, { data, into, layout }) => comm.scatterSync(data, into, ROOT, layout),
  start: (comm, { data, into, layout }) => comm.scatter(data, into, ROOT, layout),
};

const allgather: Collective = {
  title: 'Allgather',
  collects: true,
  blocking: (comm, { data, into, layout }) => comm.allgatherSync(data, into, layout),
  start: (comm, { data, into, layout }) => comm.allgather(data, into, layout),
};

const alltoall: Collective = {
  title: 'All-to-All Personalized Exchange',
  splits: true,
  collects: true,
  blocking: (comm, { data, into, layouts }) => comm.alltoallSync(data, into, layouts),
  start: (comm, { data, into, layouts }) => comm.alltoall(data, into, layouts),
};

const reduceScatter: Collective = {
  title: 'Reduce_scatter_block',
  splits: true,
  reduces: true,
  blocking: (comm, { data, into, layout }) => comm.reduceScatterSync(data, into, 'sum', layout),
  start: (comm, { data, into, layout }) => comm.reduceScatter(data, into, 'sum', layout),
};

export const collectives: Record<string, Collective> = {
  barrier: {
    title: 'Barrier',
    flow: 'none',
    blocking: (comm) => comm.barrierSync(),
    start: (comm) => comm.barrier(),
  },
  bcast: {
    title: 'Broadcast',
    flow: 'fromRoot',
    blocking: (comm, { data, into }) => comm.bcastSync(comm.rank === ROOT ? data : into, ROOT),
    start: (comm, { data, into }) => comm.bcast(comm.rank === ROOT ? data : into, ROOT),
  },
  reduce: {
    title: 'Reduce',
    flow: 'toRoot',
    reduces: true,
    blocking: (comm, { data, into }) => comm.reduceSync(data, into, 'sum', ROOT),
    start: (comm, { data, into }) => comm.reduce(data, into, 'sum', ROOT),
  },
  allreduce: {
    title: 'Allreduce',
    reduces: true,
    blocking: (comm, { data, into }) => comm.allreduceSync(data, into, 'sum'),
    start: (comm, { data, into }) => comm.allreduce(data, into, 'sum'),
  },
  reduce_scatter: { ...reduceScatter, title: 'Reduce_scatter', namesCounts: true },
  reduce_scatter_block: reduceScatter,
  gather,
  gatherv: { ...gather, title: 'Gatherv', namesCounts: true },
  scatter,
  scatterv: { ...scatter, title: 'Scatterv', namesCounts: true },
  allgather,
  allgatherv: { ...allgather, title: 'Allgatherv', namesCounts: true },
  alltoall,
  alltoallv: { ...alltoall, title: 'All-to-Allv Personalized Exchange', namesCounts: true },
  alltoallw: {
    ...alltoall,
    title: 'All-to-Allw Personalized Exchange',
    blocking: (comm, { sends, receives }) => comm.alltoallSync(sends, receives),
    start: (comm, { sends, receives }) => comm.alltoall(sends, receives),
  },
};

/** The length of each rank's part. As in OSU's benchmarks, a reduction's size is that of its whole input. */
function countsOf({ splits, reduces, namesCounts }: Collective, length: number, ranks: number): number[] {
  return Array.from({ length: ranks }, (_, rank) => {
    if (!(splits && reduces)) return length;
    return Math.ceil((namesCounts ? Math.max(0, length - rank) : length) / ranks);
  });
}

const total = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);

function cut(whole: Elements, counts: readonly number[]): Elements[] {
  let end = 0;
  return counts.map((count) => whole.subarray(end, (end += count)));
}

export class CollectiveLoop implements Loop {
  private readonly buffers: Buffers;
  /** Where this rank's result starts in the whole of a reduction. */
  private readonly first: number;

  constructor(
    private readonly comm: Communicator,
    private readonly call: Collective,
    { type, size }: Case,
  ) {
    const { flow, splits, collects, namesCounts } = call;
    const isRoot = comm.rank === ROOT;
    const counts = countsOf(call, size / type.BYTES_PER_ELEMENT, comm.size);
    const own = [counts[comm.rank]];
    const sent = flow === 'fromRoot' && !isRoot ? [] : splits ? counts : own;
    // The root of a broadcast has one buffer.
    const receivesNothing = isRoot ? flow === 'fromRoot' && !splits : flow === 'toRoot';
    const received = receivesNothing ? [] : collects ? counts : own;
    const [data, into] = [sent, received].map((parts) => touched(type, total(parts)));
    const layout = namesCounts ? { counts } : undefined;
    const layouts = layout && { send: layout, recv: layout };
    this.buffers = { data, into, layout, layouts, sends: cut(data, sent), receives: cut(into, received) };
    this.first = splits ? total(counts.slice(0, comm.rank)) : 0;
  }

  blocking(iterations: number): void {
    for (let i = 0; i < iterations; i++) this.call.blocking(this.comm, this.buffers);
  }

  async promise(iterations: number): Promise<void> {
    for (let i = 0; i < iterations; i++) await this.start();
  }

  start(): Pending<void> {
    return this.call.start(this.comm, this.buffers);
  }

  fill(round: number): void {
    const { data, sends } = this.buffers;
    if (this.call.reduces) fillTerms(data, round, this.comm.rank);
    else sends.forEach((part, to) => fillPattern(part, this.seed(round, this.comm.rank, to)));
  }

  check(round: number): boolean {
    const { into, receives } = this.buffers;
    if (this.call.reduces) return hasSums(into, round + this.first, this.comm.size);
    return receives.every((part, from) =>
      hasPattern(part, this.seed(round, this.call.collects ? from : ROOT, this.comm.rank)),
    );
  }

  private seed(round: number, from: number, to: number): number {
    return round + 17 * from + (this.call.splits ? to : 0);
  }
}
