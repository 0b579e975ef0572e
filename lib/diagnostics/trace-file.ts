import { randomUUID } from 'node:crypto';
import { closeSync, createReadStream, fstatSync, openSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { HawserError, messageOf } from '../base/errors.js';
import { Clocks } from './clocks.js';
import { nanoseconds, type Slice, type TraceBatch, type TraceEvent } from './messages.js';
import { drawMark, drawSlice, LEAST_NS, MARKS, nameLane, nameRank } from './trace-format.js';

/** Events of one rank. With no host, they are on the launcher's clock. */
interface Batch {
  readonly rank: number;
  readonly host?: string;
  readonly events: readonly TraceEvent[];
}

/** Pairs are only samples of the clocks, so old halves can be forgotten. */
const MAX_HALVES = 200_000;

/** Merges the ranks' events into one file. They wait on disk, because the clocks are known only at the end. */
export class TraceFile {
  private readonly output: number;
  private readonly spool: number;
  private readonly origin: number = nanoseconds();
  private readonly clocks: Clocks = new Clocks();
  /** The send or receive of each message whose other half has not come. */
  private readonly halves: Map<string, { kind: Slice['kind']; host: string; time: number }> = new Map();
  private readonly unfinished: Map<number, Batch> = new Map();
  private readonly restartedRanks: Set<number> = new Set();
  private failure: string | undefined = undefined;

  constructor(
    private readonly path: string,
    private readonly hostOf: (rank: number) => string,
  ) {
    try {
      this.output = openSync(path, 'w');
      // Beside the trace there is room for a trace, which /tmp may not have. With no name it cannot be left behind.
      const folder = fstatSync(this.output).isFile() ? dirname(path) : tmpdir();
      const spool = join(folder, `.hawser-trace-${randomUUID()}`);
      this.spool = openSync(spool, 'wx+', 0o600);
      unlinkSync(spool);
    } catch (error) {
      throw new HawserError('HAWSER_INVALID_SETTING', `cannot write --trace ${path}: ${messageOf(error)}`);
    }
  }

  add(rank: number, { sentAt, events, unfinished }: TraceBatch): void {
    const host = this.hostOf(rank);
    this.clocks.heard(host, sentAt, nanoseconds());
    for (const event of events) {
      // A send that is replayed comes after its receive, and would be taken for a wrong clock.
      const replayed = event.kind === 'send' && this.restartedRanks.has(rank);
      if (event.kind !== 'mark' && !replayed) this.pair(host, event);
    }
    this.store({ rank, host, events });
    this.unfinished.set(rank, { rank, host, events: unfinished });
  }

  restarted(rank: number): void {
    if (this.unfinished.has(rank)) this.store(this.unfinished.get(rank)!);
    this.unfinished.delete(rank);
    this.restartedRanks.add(rank);
    this.store({ rank, events: [{ kind: 'mark', start: nanoseconds(), name: 'restart', details: {} }] });
  }

  /** Writes the file. Says what went wrong, if anything did. */
  async finish(): Promise<string | undefined> {
    for (const batch of this.unfinished.values()) this.store(batch);
    try {
      await this.merge();
      closeSync(this.output);
    } catch (error) {
      this.failure ??= messageOf(error);
    }
    return this.failure && `hawser: the trace ${this.path} is incomplete: ${this.failure}`;
  }

  private pair(host: string, { kind, peer, message, start, end }: Slice): void {
    if (message === undefined || this.hostOf(peer) === host) return;
    const other = this.halves.get(message);
    if (other === undefined || other.kind === kind) {
      if (this.halves.size >= MAX_HALVES) this.halves.clear();
      this.halves.set(message, { kind, host, time: kind === 'send' ? start : end });
      return;
    }
    this.halves.delete(message);
    if (other.host === host) return;
    if (kind === 'send') this.clocks.sawMessage(host, start, other.host, other.time);
    else this.clocks.sawMessage(other.host, other.time, host, end);
  }

  /** A full disk costs the rest of the trace, never the job. */
  private store(batch: Batch): void {
    try {
      if (this.failure === undefined) writeFileSync(this.spool, `${JSON.stringify(batch)}\n`);
    } catch (error) {
      this.failure = messageOf(error);
    }
  }

  private async merge(): Promise<void> {
    const offsets = this.clocks.offsets(LEAST_NS);
    const lanesNamed = new Map<number, Set<number>>();
    let separator = '';
    writeFileSync(this.output, '{"displayTimeUnit":"ns","traceEvents":[\n');
    try {
      for await (const line of createInterface(createReadStream('', { fd: this.spool, start: 0 }))) {
        const { rank, host, events }: Batch = JSON.parse(line);
        const offset = (host === undefined ? 0 : offsets.get(host)!) - this.origin;
        const drawn = lanesNamed.has(rank) ? [] : nameRank(rank, host ?? this.hostOf(rank));
        const lanes = lanesNamed.get(rank) ?? new Set();
        lanesNamed.set(rank, lanes);
        for (const event of events) {
          const lane = event.kind === 'mark' ? MARKS : event.lane;
          if (!lanes.has(lane)) drawn.push(nameLane(rank, lane));
          lanes.add(lane);
          drawn.push(
            ...(event.kind === 'mark' ? drawMark(rank, event, offset) : drawSlice(rank, event, offset)),
          );
        }
        if (drawn.length === 0) continue;
        writeFileSync(this.output, separator + drawn.map((event) => JSON.stringify(event)).join(',\n'));
        separator = ',\n';
      }
    } finally {
      writeFileSync(this.output, '\n]}\n');
    }
  }
}
