// Tests rails one by one, beneath the PML, which would steer round a bad one and repair its damage.
import { randomBytes } from 'node:crypto';
import { Commit, HEADER_WORDS, type Rail, type RailSink } from '../../btl/btl.js';
import { hasRdma, rdmaBytes, RdmaTarget, RdmaTrial } from './rdma-test.js';
import type { RankResult } from './report.js';

const enum Word {
  Kind,
  Trial,
  Round,
  /** If set, the echo brings keys to so many bytes. */
  RdmaBytes,
}

const enum Kind {
  Ping = 1,
  Echo,
}

/** The first rounds carry full frames, which a path with too small an MTU drops. The rest are timed. */
const LONG_ROUNDS = 4;
const ROUNDS = 24;
const LONG_BYTES = 64 * 1024;
const PATIENCE_MS = 10_000;
const RESEND_MS = 1000;

interface Trial {
  readonly rail: Rail;
  round: number;
  /** Undefined until the rail has taken this round's ping. */
  sentAt: number | undefined;
  /** When the last round ended, or the first began. */
  heardAt: number;
  quickestMs: number;
  lastError: string | undefined;
  failure: string | undefined;
  rdma: RdmaTrial | undefined;
}

export class RailTester implements RailSink {
  private readonly pattern: Buffer = randomBytes(LONG_BYTES);
  private readonly trials: Trial[] = [];
  private readonly targets: Map<Rail, RdmaTarget> = new Map();
  private echoes: { rail: Rail; header: Int32Array; payload: Uint8Array }[] = [];

  constructor(private readonly now: () => number) {}

  add(rail: Rail): void {
    const blank = { sentAt: undefined, lastError: undefined, failure: undefined, rdma: undefined };
    this.trials.push({ rail, round: 0, heardAt: this.now(), quickestMs: Infinity, ...blank });
  }

  /** Sends what is due. True once every trial has ended. */
  advance(): boolean {
    this.echoes = this.echoes.filter(({ rail, header, payload }) => !send(rail, header, payload));
    const pinged = this.trials
      .map((trial, index) => trial.round >= ROUNDS || this.ping(trial, index))
      .every(Boolean);
    // One at a time, so that each has the adapter to itself.
    return pinged && this.trials.every((trial, index) => this.advanceRdma(trial, index));
  }

  /** Whether a trial is being timed, and so the rank should not sleep. */
  get timing(): boolean {
    return this.trials.some(
      ({ round, rdma, failure }) =>
        round > 0 &&
        failure === undefined &&
        (round < ROUNDS || (rdma !== undefined && rdma.result === undefined)),
    );
  }

  close(): void {
    for (const target of this.targets.values()) target.close();
  }

  results(): RankResult['rails'] {
    return this.trials.map(({ rail: { peer, btl, device, peerDevice }, failure, quickestMs, rdma }) => ({
      peer,
      btl,
      device,
      peerDevice,
      ...(failure === undefined
        ? { roundTripUs: Math.round(quickestMs * 1e4) / 10, rdma: rdma?.result }
        : { failure }),
    }));
  }

  receive(
    rail: Rail,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    this.hear(rail, words.slice(at, at + HEADER_WORDS), Buffer.from(bytes.subarray(offset, offset + length)));
    return true;
  }

  placeOf(): undefined {}

  private hear(rail: Rail, header: Int32Array, payload: Buffer): void {
    if (header[Word.Kind] === Kind.Ping) {
      header[Word.Kind] = Kind.Echo;
      const length = header[Word.RdmaBytes];
      if (length > 0 && !this.targets.has(rail)) this.targets.set(rail, new RdmaTarget(rail, length));
      this.echoes.push({ rail, header, payload: length > 0 ? this.targets.get(rail)!.keys : payload });
      return;
    }
    const trial: Trial | undefined = this.trials[header[Word.Trial]];
    if (trial?.round !== header[Word.Round] || trial.sentAt === undefined) return;
    if (trial.round === ROUNDS) trial.rdma = new RdmaTrial(rail, payload, this.now);
    else if (!payload.equals(this.payloadOf(trial))) trial.failure ??= 'bytes came back damaged';
    trial.heardAt = this.now();
    if (trial.round < ROUNDS) trial.quickestMs = Math.min(trial.quickestMs, trial.heardAt - trial.sentAt);
    trial.sentAt = undefined;
    trial.round++;
  }

  railDown(rail: Rail, reason: string): void {
    const trial = this.trials.find((trial) => trial.rail === rail);
    if (trial !== undefined) trial.lastError = reason;
  }

  railReady(): void {}

  railUp(): void {}

  private advanceRdma(trial: Trial, index: number): boolean {
    const { rdma } = trial;
    if (trial.failure !== undefined || !hasRdma(trial.rail) || rdma?.result !== undefined) return true;
    if (rdma === undefined) {
      if (trial.sentAt === undefined && trial.lastError === undefined) trial.heardAt = this.now();
      return this.ping(trial, index);
    }
    rdma.advance();
    if (this.now() - rdma.heardAt > PATIENCE_MS)
      rdma.failure ??= `RDMA got no answer in ${PATIENCE_MS / 1000} s`;
    trial.failure = rdma.failure && (trial.lastError ?? rdma.failure);
    return trial.failure !== undefined || rdma.result !== undefined;
  }

  /** True if the trial has failed. */
  private ping(trial: Trial, index: number): boolean {
    if (trial.failure !== undefined) return true;
    const now = this.now();
    if (now - trial.heardAt > PATIENCE_MS) {
      const silence =
        trial.sentAt === undefined ? 'it did not connect' : 'it connected, but a frame got no answer';
      trial.failure = trial.lastError ?? `${silence} in ${PATIENCE_MS / 1000} s`;
      return true;
    }
    if (trial.sentAt !== undefined && now - trial.sentAt < RESEND_MS) return false;
    const header = new Int32Array(HEADER_WORDS);
    header.set([Kind.Ping, index, trial.round, trial.round === ROUNDS ? rdmaBytes(trial.rail) : 0]);
    if (send(trial.rail, header, this.payloadOf(trial))) trial.sentAt = now;
    return false;
  }

  private payloadOf({ rail, round }: Trial): Buffer {
    return this.pattern.subarray(0, round < LONG_ROUNDS ? rail.record.maxSendSize : 8);
  }
}

function send(rail: Rail, header: Int32Array, payload: Uint8Array): boolean {
  const at = rail.outlet.reserve(payload, 0, payload.length);
  if (at < 0) return false;
  rail.outlet.words.set(header, at);
  rail.outlet.commit(Commit.Now);
  return true;
}
