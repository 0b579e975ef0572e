import type { BtlRecord, Outlet, Rail, Span } from '../../btl/btl.js';
import { BULK_BYTES, type Lane } from './lane.js';

const CHUNKS_PER_RAIL = 4;

/** All the rails to one peer, and which of them carries what. */
export class Endpoint {
  /** The rails in use, quickest first. They carry short frames. */
  eager: readonly Lane[] = [];
  /** The rails in use, over which message bodies are striped. */
  send: readonly Lane[] = [];
  /** Those that can put or get. */
  rdma: readonly Lane[] = [];

  /** Those that can get. */
  getLanes: readonly Lane[] = [];
  /** Set while only one rail is in use. */
  private sole: Lane | undefined = undefined;
  /** The smallest over all rails, standbys included, so that a frame still fits after a failover. */
  readonly maxSendSize: number;
  readonly eagerLimit: number;
  readonly needsAck: boolean;
  readonly needsChecksum: boolean;
  rdmaOffset: number = 0;
  rdmaAlignment: number = 1;
  minRdmaSize: number = Infinity;
  /** The largest RDMA chunk, a multiple of the alignment. */
  rdmaSize: number = 0;
  /** A peer's exit also takes its rails down, so a failover counts only once the peer is heard again. */
  unconfirmedFailovers: number = 0;

  constructor(
    readonly lanes: readonly Lane[],
    private readonly now: () => number,
  ) {
    this.maxSendSize = least(lanes, 'maxSendSize');
    this.eagerLimit = Math.min(least(mostExclusive(lanes), 'eagerLimit'), this.maxSendSize);
    this.needsAck = lanes.some((lane) => lane.rail.record.needsAck);
    this.needsChecksum = lanes.some((lane) => lane.rail.record.needsChecksum);
    this.rebuild();
  }

  laneOf(rail: Rail): Lane | undefined {
    const { lanes } = this;
    for (let index = 0; index < lanes.length; index++) if (lanes[index].rail === rail) return lanes[index];
    return undefined;
  }

  /** Call after a lane changes state. */
  rebuild(): void {
    const up = this.lanes.filter((lane) => !lane.down);
    const trusted = up.filter((lane) => !lane.suspect);
    this.send = mostExclusive(trusted.length > 0 ? trusted : up);
    this.eager = this.send.toSorted((a, b) => a.rail.record.latencyUs - b.rail.record.latencyUs);
    this.rdma = this.send.filter(({ rail }) => rail.record.put || rail.record.get);
    this.getLanes = this.rdma.filter(({ rail }) => rail.record.get);
    this.sole = this.send.length === 1 ? this.send[0] : undefined;
    this.rdmaOffset = Math.max(0, most(this.rdma, 'rdmaOffset'));
    this.rdmaAlignment = Math.max(1, most(this.rdma, 'rdmaAlignment'));
    this.minRdmaSize = this.rdma.length > 0 ? most(this.rdma, 'minRdmaSize') : Infinity;
    const largest = this.rdma.length > 0 ? least(this.rdma, 'maxRdmaSize') : 0;
    this.rdmaSize = largest - (largest % this.rdmaAlignment);
  }

  /** Reserves a frame on the rail where it would arrive first, or `only` there. Undefined when it has to wait. */
  reserve(bytes: Uint8Array, offset: number, length: number, only: Lane | undefined): Lane | undefined {
    const lane = only ?? this.sole;
    if (lane === undefined) return this.stripe(bytes, offset, length);
    return !lane.down && lane.reserve(bytes, offset, length) ? lane : undefined;
  }

  /** The outlet that the next frame will take, if that is known before it is reserved. */
  get soleOutlet(): Outlet | undefined {
    return this.sole?.outlet;
  }

  flush(): void {
    const { lanes } = this;
    for (let index = 0; index < lanes.length; index++) if (lanes[index].proven) lanes[index].rail.flush();
  }

  /** The RDMA rails, the one that would finish a chunk first at the front. */
  rankedForRdma(length: number): readonly Lane[] {
    if (this.rdma.length === 1) return this.rdma;
    const now = this.now();
    const anyMeasured = this.rdma.some((lane) => lane.measured);
    const cost = (lane: Lane): number => {
      if (lane.measured && lane.dueForTrial(length, now)) return 0;
      // A rail that is still on its first chunk may be far slower than its record says.
      if (anyMeasured && !lane.measured && lane.rdmaBytes > 0) return Number.MAX_VALUE;
      return (lane.rdmaBytes + length) / lane.bytesPerMs;
    };
    return this.rdma.toSorted((a, b) => cost(a) - cost(b));
  }

  registrationPays(span: Span): boolean {
    return this.rdma[0]?.rail.registrationPays?.(span) ?? true;
  }

  /** How many chunks of one message may be under way. */
  get rdmaWindow(): number {
    if (this.rdma.length <= 1) return CHUNKS_PER_RAIL;
    return this.rdma.reduce((chunks, lane) => chunks + (lane.measured ? CHUNKS_PER_RAIL : 1), 0);
  }

  private stripe(bytes: Uint8Array, offset: number, length: number): Lane | undefined {
    const bulk = length >= BULK_BYTES;
    for (const lane of this.ranked(length, bulk)) {
      if ((!bulk || lane.hasRoom) && lane.reserve(bytes, offset, length)) return lane;
      // A busy rail will make room sooner than a slower one would deliver. One that refuses while idle is connecting.
      if (bulk && lane.inFlightBytes > 0) return undefined;
    }
    return undefined;
  }

  private ranked(length: number, bulk: boolean): readonly Lane[] {
    if (!bulk && this.eager.every((lane) => lane.inFlightBytes < this.maxSendSize)) return this.eager;
    const now = this.now();
    const cost = (lane: Lane): number => (bulk && lane.dueForTrial(length, now) ? 0 : lane.arrivalMs(length));
    return this.send.toSorted((a, b) => cost(a) - cost(b));
  }
}

type Size = keyof { [K in keyof BtlRecord as BtlRecord[K] extends number ? K : never]: K };

function least(lanes: readonly Lane[], key: Size): number {
  return Math.min(...lanes.map((lane) => lane.rail.record[key]));
}

function most(lanes: readonly Lane[], key: Size): number {
  return Math.max(...lanes.map((lane) => lane.rail.record[key]));
}

export function mostExclusive<T extends { rail: Rail }>(lanes: readonly T[]): T[] {
  const highest = Math.max(...lanes.map((lane) => lane.rail.record.exclusivity));
  return lanes.filter((lane) => lane.rail.record.exclusivity === highest);
}
