// Messages between pairs of ranks: each of the lower half with one of the upper half.
import {
  type Communicator,
  type MessageRequest,
  type PersistentRequest,
  startAll,
  waitAll,
  waitAllSync,
} from 'hawser';
import type { BenchOptions, Benchmark, Case, Loop } from './benchmark.js';
import { type Elements, fillPattern, hasPattern, touched } from './pattern.js';

const DATA_TAG = 1;
const ACK_TAG = 2;

export function leads(comm: Communicator): boolean {
  return comm.rank < comm.size / 2;
}

function peerOf(comm: Communicator): number {
  return (comm.rank + comm.size / 2) % comm.size;
}

function bufferFor({ type, size }: Case, isUsed: boolean = true): Elements {
  return touched(type, isUsed ? size / type.BYTES_PER_ELEMENT : 0);
}

class PingPong implements Loop {
  protected readonly peer: number;
  protected readonly leads: boolean;
  protected readonly data: Elements;
  protected readonly into: Elements;

  constructor(
    protected readonly comm: Communicator,
    measured: Case,
  ) {
    this.peer = peerOf(comm);
    this.leads = leads(comm);
    this.data = bufferFor(measured);
    this.into = bufferFor(measured);
  }

  blocking(iterations: number): void {
    const { comm, peer, leads, data, into } = this;
    for (let i = 0; i < iterations; i++) {
      if (leads) comm.sendSync(data, peer, DATA_TAG);
      comm.recvSync(into, peer, DATA_TAG);
      if (!leads) comm.sendSync(data, peer, DATA_TAG);
    }
  }

  async promise(iterations: number): Promise<void> {
    const { comm, peer, leads, data, into } = this;
    for (let i = 0; i < iterations; i++) {
      if (leads) await comm.send(data, peer, DATA_TAG);
      await comm.recv(into, peer, DATA_TAG);
      if (!leads) await comm.send(data, peer, DATA_TAG);
    }
  }

  fill(round: number): void {
    fillPattern(this.data, round + this.comm.rank);
  }

  check(round: number): boolean {
    return hasPattern(this.into, round + this.peer);
  }
}

class PersistentPingPong extends PingPong {
  private readonly first: PersistentRequest;
  private readonly second: PersistentRequest;

  constructor(comm: Communicator, measured: Case) {
    super(comm, measured);
    const send = comm.sendInit(this.data, this.peer, DATA_TAG);
    const receive = comm.recvInit(this.into, this.peer, DATA_TAG);
    [this.first, this.second] = this.leads ? [send, receive] : [receive, send];
  }

  override blocking(iterations: number): void {
    const { first, second } = this;
    for (let i = 0; i < iterations; i++) {
      first.start();
      first.waitSync();
      second.start();
      second.waitSync();
    }
  }

  override async promise(iterations: number): Promise<void> {
    const { first, second } = this;
    for (let i = 0; i < iterations; i++) {
      first.start();
      await first;
      second.start();
      await second;
    }
  }
}

/** A leading rank sends windows of messages to its peer, which acknowledges each or sends its own. */
class Stream implements Loop {
  private readonly peer: number;
  private readonly sends: boolean;
  private readonly receives: boolean;
  private readonly bothWays: boolean;
  private readonly data: Elements;
  private readonly into: Elements[];
  private readonly ack: Uint8Array = new Uint8Array(4);
  private readonly requests: MessageRequest[] = [];
  private readonly persistent?: PersistentRequest[];

  constructor(
    private readonly comm: Communicator,
    measured: Case,
    { window, validation }: BenchOptions,
    { bothWays = false, persistent }: Benchmark,
  ) {
    const peer = (this.peer = peerOf(comm));
    this.bothWays = bothWays;
    this.sends = bothWays || leads(comm);
    this.receives = bothWays || !leads(comm);
    this.data = bufferFor(measured, this.sends);
    // As in OSU's loops, a window's receives share one buffer unless they are checked.
    const shared = bufferFor(measured, this.receives);
    this.into = Array.from({ length: window }, () => (validation ? shared.slice() : shared));
    if (!persistent) return;
    this.persistent = [
      ...(this.receives ? this.into.map((into) => comm.recvInit(into, peer, DATA_TAG)) : []),
      ...(this.sends ? this.into.map(() => comm.sendInit(this.data, peer, DATA_TAG)) : []),
    ];
  }

  blocking(iterations: number): void {
    const { comm, peer, ack } = this;
    for (let i = 0; i < iterations; i++) {
      waitAllSync(this.post());
      if (this.bothWays) continue;
      if (this.sends) comm.recvSync(ack, peer, ACK_TAG);
      else comm.sendSync(ack, peer, ACK_TAG);
    }
  }

  async promise(iterations: number): Promise<void> {
    const { comm, peer, ack } = this;
    for (let i = 0; i < iterations; i++) {
      await waitAll(this.post());
      if (!this.bothWays) await (this.sends ? comm.recv(ack, peer, ACK_TAG) : comm.send(ack, peer, ACK_TAG));
    }
  }

  fill(round: number): void {
    fillPattern(this.data, round + this.comm.rank);
  }

  check(round: number): boolean {
    return this.into.every((into) => hasPattern(into, round + this.peer));
  }

  private post(): MessageRequest[] {
    const { comm, peer, data, into, requests, persistent } = this;
    if (persistent !== undefined) {
      startAll(persistent);
      return persistent;
    }
    let count = 0;
    if (this.receives)
      for (let i = 0; i < into.length; i++) requests[count++] = comm.irecv(into[i], peer, DATA_TAG);
    if (this.sends)
      for (let i = 0; i < into.length; i++) requests[count++] = comm.isend(data, peer, DATA_TAG);
    return requests;
  }
}

export function pointToPointLoop(
  comm: Communicator,
  benchmark: Benchmark,
  options: BenchOptions,
  measured: Case,
): Loop {
  if (benchmark.kind !== 'latency') return new Stream(comm, measured, options, benchmark);
  return new (benchmark.persistent ? PersistentPingPong : PingPong)(comm, measured);
}
