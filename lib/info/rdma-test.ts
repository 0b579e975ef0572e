// Tests and times a rail's RDMA: writes a pattern to the peer again and again, and then reads it back.
import { randomBytes } from 'node:crypto';
import type { Rail, Region, Span } from '../../btl/btl.js';
import type { RdmaResult } from './report.js';

const LONGEST_BYTES = 2 ** 20;
const IN_FLIGHT = 4;
const PHASE_MS = 100;

export function hasRdma({ record }: Rail): boolean {
  return record.put && record.get && !record.cpuCopies;
}

export function rdmaBytes({ record }: Rail): number {
  return Math.min(record.maxRdmaSize, LONGEST_BYTES);
}

function spanOf(bytes: Uint8Array): Span {
  return { bytes, offset: 0, length: bytes.length };
}

/** The far end of a trial. */
export class RdmaTarget {
  /** To write by and to read by, end to end. Empty if the rail could not open them. */
  readonly keys: Uint8Array;
  private readonly span: Span;
  private readonly regions: (Region | undefined)[];

  constructor(rail: Rail, length: number) {
    this.span = spanOf(new Uint8Array(Math.min(length, LONGEST_BYTES)));
    this.regions = [rail.expose!(this.span, 'write'), rail.expose!(this.span, 'read')];
    this.keys = Buffer.concat(
      this.regions.includes(undefined) ? [] : this.regions.map((region) => region!.key),
    );
  }

  close(): void {
    for (const region of this.regions) region?.close();
  }
}

export class RdmaTrial {
  /** One of these is set when it ends. */
  result: RdmaResult | undefined = undefined;
  failure: string | undefined = undefined;
  /** When a transfer last ended. */
  heardAt: number;
  private readonly source: Span;
  private readonly copy: Span;
  private readonly registrationUs: number;
  private writeMBps: number | undefined = undefined;
  private startedAt: number;
  private inFlight: number = 0;
  private movedBytes: number = 0;

  constructor(
    private readonly rail: Rail,
    private readonly keys: Uint8Array,
    private readonly now: () => number,
  ) {
    this.source = spanOf(randomBytes(rdmaBytes(rail)));
    this.copy = spanOf(Buffer.alloc(this.source.length, 1));
    rail.expose!(this.copy, 'read')?.close();
    const before = now();
    rail.expose!(this.source, 'read')?.close();
    this.heardAt = this.startedAt = now();
    this.registrationUs = Math.round((this.startedAt - before) * 1e3);
    if (keys.length === 0) this.failure = 'the peer could not register memory for RDMA';
  }

  advance(): void {
    while (this.failure === undefined && this.inFlight < IN_FLIGHT && !this.phaseIsOver()) this.start();
    if (this.inFlight > 0 || this.failure !== undefined) return;
    const rate = Math.round(this.movedBytes / (this.heardAt - this.startedAt) / 100) / 10;
    const { writeMBps, registrationUs, source, copy } = this;
    this.writeMBps = rate;
    this.movedBytes = 0;
    this.startedAt = this.now();
    if (writeMBps === undefined) this.advance();
    else if (Buffer.compare(source.bytes, copy.bytes) !== 0) this.failure = 'RDMA brought back damaged bytes';
    else this.result = { bytes: source.length, writeMBps, readMBps: rate, registrationUs };
  }

  private phaseIsOver(): boolean {
    return this.movedBytes + this.inFlight > 0 && this.now() - this.startedAt >= PHASE_MS;
  }

  private start(): void {
    const { rail, keys } = this;
    const writing = this.writeMBps === undefined;
    const what = writing ? 'write' : 'read';
    const done = (ok: boolean): void => {
      this.inFlight--;
      this.movedBytes += this.source.length;
      this.heardAt = this.now();
      if (!ok) this.failure ??= `an RDMA ${what} failed`;
    };
    const transfer = writing
      ? rail.put!(this.source, keys.subarray(0, keys.length / 2), 0, done)
      : rail.get!(this.copy, keys.subarray(keys.length / 2), 0, done);
    if (transfer === undefined) this.failure = `could not register memory for an RDMA ${what}`;
    else this.inFlight++;
  }
}
