import assert from 'node:assert/strict';
import { checkPattern, fillPattern } from '../support/pattern.js';

function persistent(request) {
  request.start();
  return request;
}

/** Every way to send. Each takes the communicator and then the arguments of `send`. */
export const senders = {
  send: (comm, ...args) => comm.send(...args),
  sendSync: (comm, ...args) => comm.sendSync(...args),
  isend: (comm, ...args) => comm.isend(...args).wait(),
  isendWaitSync: (comm, ...args) => comm.isend(...args).waitSync(),
  sendInit: (comm, ...args) => persistent(comm.sendInit(...args)),
};

export const receivers = {
  recv: (comm, ...args) => comm.recv(...args),
  recvSync: (comm, ...args) => comm.recvSync(...args),
  irecv: (comm, ...args) => comm.irecv(...args),
  irecvWaitSync: (comm, ...args) => comm.irecv(...args).waitSync(),
  recvInit: (comm, ...args) => persistent(comm.recvInit(...args)).wait(),
};

const blocks = (form) => form.endsWith('Sync');
const SIGNAL_TAG = 9999;

/** A sender and a receiver: ranks 0 and 1, or one rank playing both. Both run every case, in step. */
export class Pair {
  #messages = 0;

  constructor(comm) {
    this.comm = comm;
    this.from = 0;
    this.to = comm.size - 1;
    this.other = comm.size - 1 - comm.rank;
    this.sends = comm.rank === this.from;
    this.receives = comm.rank === this.to;
    this.forms = Object.keys(senders)
      .flatMap((send) => Object.keys(receivers).map((recv) => ({ send, recv })))
      .flatMap((how) => [how, { ...how, mode: 'standard' }])
      .filter(({ send, recv }) => comm.size > 1 || !blocks(send) || !blocks(recv));
  }

  /** The same on both ranks. */
  nextId() {
    return ++this.#messages;
  }

  /** Some `count` pairs of forms, different ones each time. */
  someForms(count) {
    const start = this.nextId();
    return Array.from({ length: count }, (_, index) => this.forms[(start + 13 * index) % this.forms.length]);
  }

  /** Returns once the other rank has got this far. */
  async meet() {
    const { comm, other } = this;
    await comm.sendrecv(new Uint8Array(0), other, new Uint8Array(0), other, SIGNAL_TAG);
  }

  /** Moves one message. Gives the receiver its status. */
  async move(data, into, { send = 'send', recv = 'recv', tag = 1, mode } = {}) {
    const options = mode === undefined ? [] : [{ mode }];
    const sending = async () => this.sends && senders[send](this.comm, data, this.to, tag, ...options);
    const receiving = async () => this.receives && receivers[recv](this.comm, into, this.from, tag);
    if (blocks(send)) return (await Promise.all([receiving(), sending()]))[0];
    return (await Promise.all([sending(), receiving()]))[1];
  }

  /** Moves a pattern from `data` to `into`, which are the same size, and checks it and the status. */
  async verify(data, into, how = {}) {
    const id = this.nextId();
    const bytes = data.byteLength;
    const label = `${bytes} bytes by ${JSON.stringify(how)}`;
    const status = await this.move(fillPattern(data, id), into, { tag: id % 1000, ...how });
    checkPattern(data, id, `the source of ${label}`);
    if (!this.receives) return;
    const count = bytes / (into.BYTES_PER_ELEMENT ?? 1);
    assert.deepEqual({ ...status }, { source: this.from, tag: how.tag ?? id % 1000, bytes, count }, label);
    checkPattern(into, id, label);
  }
}
