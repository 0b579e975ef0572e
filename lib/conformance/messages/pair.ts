import assert from 'node:assert/strict';
import type { Communicator, Data, PersistentRequest, SendOptions, Status } from 'hawser';
import { type Bytes, checkPattern, fillPattern } from '../pattern.js';

type Sending = [data: Data, dest: number, tag: number, options?: SendOptions];
type Receiving = [into: Data, source: number, tag: number];

function persistent<T extends PersistentRequest>(request: T): T {
  request.start();
  return request;
}

/** Every way to send. Each takes the communicator and then the arguments of `send`. */
const senders = {
  send: (comm, ...args) => comm.send(...args),
  sendSync: (comm, ...args) => comm.sendSync(...args),
  isend: (comm, ...args) => comm.isend(...args).wait(),
  isendWaitSync: (comm, ...args) => comm.isend(...args).waitSync(),
  sendInit: (comm, ...args) => persistent(comm.sendInit(...args)),
} satisfies Record<string, (comm: Communicator, ...args: Sending) => unknown>;

const receivers = {
  recv: (comm, ...args) => comm.recv(...args),
  recvSync: (comm, ...args) => comm.recvSync(...args),
  irecv: (comm, ...args) => comm.irecv(...args),
  irecvWaitSync: (comm, ...args) => comm.irecv(...args).waitSync(),
  recvInit: (comm, ...args) => persistent(comm.recvInit(...args)).wait(),
} satisfies Record<string, (comm: Communicator, ...args: Receiving) => Status | PromiseLike<Status>>;

/** The calls that move a message. */
export interface How {
  readonly send?: keyof typeof senders;
  readonly recv?: keyof typeof receivers;
  readonly tag?: number;
  readonly mode?: SendOptions['mode'];
}

const blocks = (form: string): boolean => form.endsWith('Sync');
const keysOf = <T extends object>(table: T): (keyof T)[] => Object.keys(table) as (keyof T)[];
const SIGNAL_TAG = 9999;

/** A sender and a receiver: ranks 0 and 1, or one rank playing both. Both run every case, in step. */
export class Pair {
  readonly from: number = 0;
  readonly to: number;
  readonly other: number;
  readonly sends: boolean;
  readonly receives: boolean;
  readonly forms: readonly How[];
  private messages: number = 0;

  constructor(readonly comm: Communicator) {
    this.to = comm.size - 1;
    this.other = comm.size - 1 - comm.rank;
    this.sends = comm.rank === this.from;
    this.receives = comm.rank === this.to;
    this.forms = keysOf(senders)
      .flatMap((send) => keysOf(receivers).map((recv) => ({ send, recv })))
      .filter(({ send, recv }) => comm.size > 1 || !blocks(send) || !blocks(recv))
      .flatMap((how): How[] => [how, { ...how, mode: 'standard' }]);
  }

  /** The same on both ranks. */
  nextId(): number {
    return ++this.messages;
  }

  /** Some `count` pairs of forms, different ones each time. */
  someForms(count: number): How[] {
    const start = this.nextId();
    return Array.from({ length: count }, (_, index) => this.forms[(start + 13 * index) % this.forms.length]);
  }

  /** Returns once the other rank has got this far. */
  async meet(): Promise<void> {
    const { comm, other } = this;
    await comm.sendrecv(new Uint8Array(0), other, new Uint8Array(0), other, SIGNAL_TAG);
  }

  /** Moves one message. Gives the receiver its status. */
  async move(
    data: Data,
    into: Data,
    { send = 'send', recv = 'recv', tag = 1, mode }: How = {},
  ): Promise<Status | undefined> {
    const options: [SendOptions?] = mode === undefined ? [] : [{ mode }];
    const sending = async (): Promise<unknown> =>
      this.sends && senders[send](this.comm, data, this.to, tag, ...options);
    const receiving = async (): Promise<Status | undefined> =>
      this.receives ? receivers[recv](this.comm, into, this.from, tag) : undefined;
    if (blocks(send)) return (await Promise.all([receiving(), sending()]))[0];
    return (await Promise.all([sending(), receiving()]))[1];
  }

  /** Moves a pattern from `data` to `into`, which are the same size, and checks it and the status. */
  async verify(data: Bytes, into: Bytes, how: How = {}): Promise<void> {
    const id = this.nextId();
    const bytes = data.byteLength;
    const label = `${bytes} bytes by ${JSON.stringify(how)}`;
    const status = await this.move(fillPattern(data, id), into, { tag: id % 1000, ...how });
    checkPattern(data, id, `the source of ${label}`);
    if (!this.receives) return;
    const count = bytes / ((into as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1);
    assert.deepEqual({ ...status }, { source: this.from, tag: how.tag ?? id % 1000, bytes, count }, label);
    checkPattern(into, id, label);
  }
}
