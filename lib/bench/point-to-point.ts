import { type Communicator, type MessageRequest, waitAll, waitAllSync } from 'hawser';
import type { BenchOptions, Loop, MakeLoop } from './benchmark.js';
import { fillPattern, hasPattern, touched } from './pattern.js';

const DATA_TAG = 1;
const ACK_TAG = 2;

class PingPong implements Loop {
  private readonly peer: number;
  private readonly data: Uint8Array;
  private readonly into: Uint8Array;

  constructor(
    private readonly comm: Communicator,
    size: number,
  ) {
    this.peer = 1 - comm.rank;
    this.data = touched(size);
    this.into = touched(size);
  }

  blocking(iterations: number): void {
    const { comm, peer, data, into } = this;
    for (let i = 0; i < iterations; i++) {
      if (peer === 1) comm.sendSync(data, peer, DATA_TAG);
      comm.recvSync(into, peer, DATA_TAG);
      if (peer === 0) comm.sendSync(data, peer, DATA_TAG);
    }
  }

  async promise(iterations: number): Promise<void> {
    const { comm, peer, data, into } = this;
    for (let i = 0; i < iterations; i++) {
      if (peer === 1) await comm.send(data, peer, DATA_TAG);
      await comm.recv(into, peer, DATA_TAG);
      if (peer === 0) await comm.send(data, peer, DATA_TAG);
    }
  }

  fill(round: number): void {
    fillPattern(this.data, round + this.comm.rank);
  }

  check(round: number): boolean {
    return hasPattern(this.into, round + this.peer);
  }
}

/** The lower half of the ranks send windows of messages to the upper half, which acknowledge each or send their own. */
class Stream implements Loop {
  private readonly peer: number;
  private readonly sends: boolean;
  private readonly receives: boolean;
  private readonly data: Uint8Array;
  private readonly into: Uint8Array[];
  private readonly ack: Uint8Array = new Uint8Array(4);
  private readonly requests: MessageRequest[] = [];

  constructor(
    private readonly comm: Communicator,
    size: number,
    { window, validation }: BenchOptions,
    private readonly bothWays: boolean,
  ) {
    const pairs = comm.size / 2;
    this.peer = (comm.rank + pairs) % comm.size;
    this.sends = bothWays || comm.rank < pairs;
    this.receives = bothWays || comm.rank >= pairs;
    this.data = touched(this.sends ? size : 0);
    // As in OSU's loops, a window's receives share one buffer unless they are checked.
    const shared = touched(this.receives ? size : 0);
    this.into = Array.from({ length: window }, () => (validation ? shared.slice() : shared));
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
    const { comm, peer, data, into, requests } = this;
    let count = 0;
    if (this.receives)
      for (let i = 0; i < into.length; i++) requests[count++] = comm.irecv(into[i], peer, DATA_TAG);
    if (this.sends)
      for (let i = 0; i < into.length; i++) requests[count++] = comm.isend(data, peer, DATA_TAG);
    return requests;
  }
}

export const pointToPointLoops: Record<string, MakeLoop> = {
  latency: (comm, size) => new PingPong(comm, size),
  bw: (comm, size, options) => new Stream(comm, size, options, false),
  bibw: (comm, size, options) => new Stream(comm, size, options, true),
  mbw_mr: (comm, size, options) => new Stream(comm, size, options, false),
};
