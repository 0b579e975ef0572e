// One end of one message. All memory but the message's range holds zeros, so any other byte is a stray write.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { fillPattern, pattern } from '../../../support/pattern.js';
import { KINDS, MISHAPS } from './buffers.js';
import { watch } from './watch.js';

const TAIL_BYTES = 100;
const ZEROS = Buffer.alloc(1 << 20);

export function assertZero(bytes, problem) {
  for (let at = 0; at < bytes.length; at += ZEROS.length) {
    const part = bytes.subarray(at, at + ZEROS.length);
    assert(ZEROS.subarray(0, part.length).equals(part), problem);
  }
}

export class End {
  /** 'ok' or an error's code, once the operation has settled. */
  outcome;
  /** Whether the buffer was transferred or shrunk before then. */
  lost = false;
  /** Memory that must hold zeros from now on. */
  untouchable = [];
  #owner;
  #heir;
  #operation;
  #followed;

  constructor(message, plan) {
    this.message = message;
    this.plan = plan;
    this.label = JSON.stringify({ ...message, ends: undefined, ...plan });
  }

  start(comm) {
    const { id, tag, length } = this.message;
    const { kind, offset, sends, awaited } = this.plan;
    this.#owner = KINDS[kind](offset + length + TAIL_BYTES);
    this.#heir = this.#owner.buffer;
    this.counts = watch(this.#heir);
    const data = new Uint8Array(this.#heir, offset, length);
    if (sends) fillPattern(data, id);
    const call = `${awaited ? '' : 'i'}${sends ? 'send' : 'recv'}`;
    this.#operation = comm[call](data, 1 - comm.rank, tag);
    if (awaited) this.#followed = this.#follow();
  }

  /** False if the operation has settled already. */
  strike() {
    // A `then` would tell only once this turn is over.
    if (this.plan.awaited && !inspect(this.#operation).includes('<pending>')) return false;
    const { byteLength } = this.#owner.buffer;
    this.#befall();
    if (this.#heir === undefined) {
      this.#owner = undefined;
      globalThis.gc();
    }
    // These are likely to get whatever memory has just been freed.
    for (let i = 0; i < 3; i++) this.untouchable.push(new Uint8Array(byteLength));
    return true;
  }

  finish() {
    return this.#followed ?? this.#follow();
  }

  #befall() {
    const { kind, mishap, kept } = this.plan;
    const { buffer } = this.#owner;
    let heir;
    try {
      heir = MISHAPS[mishap](this.#owner, kept);
    } catch (error) {
      if (kind !== 'alloc') throw error;
    }
    this.lost = buffer.byteLength === 0;
    if (this.lost) this.#heir = kept ? heir : undefined;
    else if (mishap === 'drop') this.#heir = undefined;
  }

  async #follow() {
    this.outcome = await this.#operation.then(
      () => 'ok',
      (error) => error.code ?? error.stack,
    );
    assert.equal(this.counts.pinned, 0, `still pinned: ${this.label}`);
    const heir = this.#heir instanceof Promise ? await this.#heir : this.#heir;
    this.#owner = this.#heir = undefined;
    if (heir !== undefined) this.#check(new Uint8Array(heir));
  }

  #check(bytes) {
    const { id, length } = this.message;
    const { offset, sends, mishap } = this.plan;
    for (const outside of [bytes.subarray(0, offset), bytes.subarray(offset + length)])
      assertZero(outside, `a write outside the range: ${this.label}`);
    const range = bytes.subarray(offset, offset + length);
    // Regrowing zeroes what had been written by then, but a resizable buffer is written only as its receive settles.
    if (sends ? mishap !== 'shrinkAndRegrow' : this.outcome === 'ok')
      assert(Buffer.compare(range, pattern(range.length, id)) === 0, `wrong bytes: ${this.label}`);
    // This also spoils a message that is read after its send has settled.
    this.untouchable.push(bytes.fill(0));
  }
}
