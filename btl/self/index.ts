// The transport from a rank to itself.
import type { Btl, BtlModule, BtlRecord, Rail, RailSink, Region, Span, Transfer } from '../btl.js';
import { FinishedCopies, fits, isIntact } from '../memory/copies.js';
import { Bed, Dormitory } from '../memory/dormitory.js';
import { ringFootprint, RingReader, type RingShape, RingWriter } from '../memory/ring.js';

const SHAPE: RingShape = { ringBytes: 2 ** 18, maxPayload: 2 ** 16 };

const RECORD: BtlRecord = {
  eagerLimit: SHAPE.maxPayload,
  maxSendSize: SHAPE.maxPayload,
  rdmaOffset: 0,
  rdmaAlignment: 1,
  minRdmaSize: 4096,
  maxRdmaSize: 2 ** 26,
  latencyUs: 0,
  bandwidthMBps: 30_000,
  exclusivity: 65_536,
  put: true,
  get: true,
  cpuCopies: true,
  needsAck: false,
  needsChecksum: false,
};

type Access = 'read' | 'write';

function part({ bytes, offset }: Span, skip: number, length: number): Uint8Array {
  return bytes.subarray(offset + skip, offset + skip + length);
}

function neverAsleep(): void {}

class SelfRail implements Rail {
  readonly btl: string = 'self';
  readonly device: string = 'memory';
  readonly record: BtlRecord = RECORD;
  readonly outlet: RingWriter = new RingWriter(() => false);
  private readonly reader: RingReader;
  private readonly copies: FinishedCopies = new FinishedCopies();
  /** By key, which is a serial number in decimal. */
  private readonly regions: Map<string, { span: Span; access: Access }> = new Map();
  private regionsMade: number = 0;
  /** Set on a connection, whose rail is polled only while it is in use. */
  bed: Bed | undefined = undefined;

  constructor(readonly peer: number) {
    const buffer = new ArrayBuffer(ringFootprint(SHAPE));
    this.outlet.attach(buffer, SHAPE, () => this.bed?.rouse());
    this.reader = new RingReader(buffer, SHAPE, neverAsleep);
  }

  get busy(): boolean {
    return this.reader.peek() || this.copies.waiting;
  }

  flush(): void {}

  expose(span: Span, access: Access): Region {
    const name = String(this.regionsMade++);
    this.regions.set(name, { span: { ...span }, access });
    const close = (): boolean => {
      this.regions.delete(name);
      return true;
    };
    return { key: Buffer.from(name), close };
  }

  put(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer {
    return this.copies.add(this, this.copy(span, key, keyOffset, 'write'), done);
  }

  get(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer {
    return this.copies.add(this, this.copy(span, key, keyOffset, 'read'), done);
  }

  poll(sink: RailSink): number {
    const count = (this.reader.peek() ? this.reader.deliver(sink, this) : 0) + this.copies.report();
    if (this.outlet.unblocked()) sink.railReady(this);
    return count;
  }

  arm(): boolean {
    return !this.copies.waiting && this.reader.arm();
  }

  disarm(): void {
    this.reader.disarm();
  }

  private copy(span: Span, key: Uint8Array, keyOffset: number, access: Access): boolean {
    this.bed?.rouse();
    const region = this.regions.get(Buffer.from(key).toString());
    if (region?.access !== access || !fits(keyOffset, span.length, region.span.length)) return false;
    if (!isIntact(span) || !isIntact(region.span)) return false;
    if (span.length === 0) return true;
    const local = part(span, 0, span.length);
    const remote = part(region.span, keyOffset, span.length);
    if (access === 'read') local.set(remote);
    else remote.set(local);
    return true;
  }
}

class SelfBtl implements Btl {
  readonly name: string = 'self';
  readonly address: unknown = undefined;
  private sink: RailSink | undefined = undefined;
  private rail: SelfRail | undefined = undefined;

  constructor(
    private readonly rank: number,
    readonly shared: Dormitory | undefined,
  ) {}

  start(sink: RailSink): void {
    this.sink = sink;
  }

  railsTo(peer: number): readonly Rail[] {
    if (peer !== this.rank) return [];
    const rail = (this.rail ??= new SelfRail(peer));
    if (this.shared !== undefined) (rail.bed ??= new Bed(this.shared, rail, this.sink!)).rouse();
    return [rail];
  }

  forget(peer: number): void {
    if (peer === this.rank) this.close();
  }

  poll(): number {
    return this.rail?.busy ? this.rail.poll(this.sink!) : 0;
  }

  arm(): boolean {
    return !this.rail?.busy;
  }

  disarm(): void {}

  close(): void {
    this.rail?.bed?.leave();
    this.rail = undefined;
  }
}

export const selfModule: BtlModule = {
  version: 1,
  name: 'self',
  guarded: true,
  open: ({ rank, guarded, timers }) => new SelfBtl(rank, guarded ? Dormitory.of(timers) : undefined),
  describe: () => ({ devices: [{ name: 'memory', record: RECORD, details: {} }], problems: [] }),
};
