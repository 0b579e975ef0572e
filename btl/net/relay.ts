// A connection's exchanges. They go by its control channel, so either end may ask though only the caller dials.
import type { Exchanges, Outcome, Serve } from './exchange.js';
import type { Tether } from './tethered.js';

interface Asked {
  readonly id: number;
  readonly question: unknown;
  readonly done: (outcome: Outcome) => void;
}

export class RelayedExchanges implements Exchanges {
  readonly address: undefined = undefined;
  /** By channel. */
  private readonly unanswered: Map<number, Asked> = new Map();
  private lastId: number = 0;
  private send: (value: unknown) => void = () => {};

  constructor(
    private readonly tether: Tether,
    private readonly peer: number,
  ) {}

  reaches(peer: number): boolean {
    return peer === this.peer;
  }

  reached(): boolean {
    return this.tether.up;
  }

  start(serve: Serve): void {
    this.send = this.tether.sideband('verbs', {
      message: (value) => this.hear(Object(value), serve),
      reopened: () => {
        for (const { id, question } of this.unanswered.values()) this.send({ id, question });
      },
    });
  }

  ask(_peer: number, channel: number, question: unknown, done: (outcome: Outcome) => void): void {
    const id = ++this.lastId;
    this.unanswered.set(channel, { id, question, done });
    this.send({ id, question });
  }

  forget(peer: number): void {
    if (peer === this.peer) this.close();
  }

  close(): void {
    this.unanswered.clear();
  }

  private hear({ id, question, answer }: Record<string, unknown>, serve: Serve): void {
    if (typeof id !== 'number') return;
    if (question !== undefined) return serve(this.peer, question, (answer) => this.send({ id, answer }));
    const [channel, asked] = [...this.unanswered].find(([, asked]) => asked.id === id) ?? [];
    if (this.unanswered.delete(channel!)) asked!.done({ answer });
  }
}
