import { createHmac, randomBytes } from 'node:crypto';
import { writeSync } from 'node:fs';
import type { Card } from '../../btl/btl.js';
import { HawserError, messageOf } from '../base/errors.js';
import type { Bootstrap } from './bootstrap.js';

/** What PMI, PMIx and a job's own root have in common. Its methods throw plain errors. */
export interface ProcessManager {
  readonly name: string;
  readonly rank: number;
  readonly size: number;
  readonly singleHost: boolean;
  /** Known to every rank already. With it, the job's secret is never sent. */
  readonly key?: Uint8Array;
  /** Set by its user. Called from the poller, when a fence ends and when the launcher goes away. */
  onFenced: (failure?: string) => void;
  onLost: () => void;

  put(key: string, text: string): void;
  fence(): void;
  /** What `rank` put before a fence. */
  get(rank: number, key: string): string;
  /** Something for each rank that is equal within a host, if the launcher says. */
  hosts(): readonly number[] | undefined;
  /** Takes effect as the process exits. */
  abort(code: number): void;
  close(): void;
}

const SECRET_BYTES = 32;

/** A bootstrap over a process manager, which neither restarts ranks nor gives news of them. */
export class ManagedBootstrap implements Bootstrap {
  readonly name: string;
  readonly rank: number;
  readonly size: number;
  readonly incarnation: number = 0;
  private readonly cards: Map<number, string> = new Map();
  private knownSecret: Uint8Array | undefined = undefined;
  private knownHostMap: readonly number[] | undefined = undefined;
  private ended: boolean = false;

  constructor(private readonly manager: ProcessManager) {
    this.name = manager.name;
    this.rank = manager.rank;
    this.size = manager.size;
    if (manager.singleHost) process.env.HAWSER_SINGLE_HOST ??= '1';
    manager.onLost = () => this.die('its launcher has gone');
  }

  publish(card: string): void {
    this.attempt('publish its address', () => {
      this.manager.put('card', card);
      if (this.rank === 0) this.manager.put('secret', randomBytes(SECRET_BYTES).toString('hex'));
    });
    this.cards.set(this.rank, card);
  }

  fence(done: (error?: Error) => void): void {
    const doing = 'wait for the other ranks';
    this.manager.onFenced = (failure) => done(failure === undefined ? undefined : this.error(doing, failure));
    try {
      this.manager.fence();
    } catch (error) {
      done(this.error(doing, error));
    }
  }

  lookup(rank: number): string {
    const card =
      this.cards.get(rank) ?? this.attempt(`look up rank ${rank}`, () => this.manager.get(rank, 'card'));
    this.cards.set(rank, card);
    return card;
  }

  secret(): Uint8Array {
    this.knownSecret ??= this.attempt("fetch the job's secret", () => {
      const { key } = this.manager;
      const drawn = Buffer.from(this.manager.get(0, 'secret'), 'hex');
      return key === undefined ? drawn : createHmac('sha256', key).update('job').update(drawn).digest();
    });
    return this.knownSecret;
  }

  hostMap(): readonly number[] {
    this.knownHostMap ??= this.attempt('learn where the ranks run', () =>
      numberInOrder(this.manager.hosts() ?? this.hostsFromCards()),
    );
    return this.knownHostMap;
  }

  listen(): void {}

  leave(done: () => void): void {
    this.fence((error) => (error === undefined ? done() : this.die(error.message)));
  }

  abort(code: number): void {
    if (!this.ended) this.manager.abort(code);
    this.ended = true;
  }

  close(): void {
    if (!this.ended) this.attempt('leave the job', () => this.manager.close());
    this.ended = true;
  }

  private hostsFromCards(): string[] {
    const cardOf = (rank: number): Card => JSON.parse(this.manager.get(rank, 'card'));
    return Array.from({ length: this.size }, (_, rank) => cardOf(rank).hostId);
  }

  /** Nothing can end or finish the job any more, so a rank that stayed would wait for ever. */
  private die(reason: string): void {
    try {
      writeSync(2, `hawser: rank ${this.rank} ends: ${reason}\n`);
    } finally {
      process.kill(process.pid, 'SIGKILL');
    }
  }

  private attempt<T>(doing: string, action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw this.error(doing, error);
    }
  }

  private error(doing: string, cause: unknown): HawserError {
    const message = `rank ${this.rank} could not ${doing} through ${this.name}: ${messageOf(cause)}`;
    return new HawserError('HAWSER_BOOTSTRAP', message);
  }
}

/** Numbers hosts from 0, in the order of their first ranks. */
function numberInOrder(hosts: readonly unknown[]): number[] {
  const numbers = new Map([...new Set(hosts)].map((host, index) => [host, index]));
  return hosts.map((host) => numbers.get(host)!);
}
