// Random orders of the calls on requests, against a model. The rank sends to itself, so it knows what has finished.
import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import * as hawser from 'hawser';
import { play } from './scene.js';

const SLOTS = 4;
const PERSISTENT_SLOTS = 2;
const ROOM = 200;
const ABORTED = Object.assign(new Error('aborted'), { code: 'ABORTED' });

/** One start of a request. `active` is 'maybe' from when a pending promise could report it. */
const operation = (fields) => ({ active: true, done: false, bytes: 0, code: undefined, ...fields });
const cancelled = ({ code }) => code === 'HAWSER_CANCELLED';
const failed = (op) => op.code !== undefined && !cancelled(op);

function attempt(call) {
  try {
    return { value: call() };
  } catch (error) {
    if (error instanceof assert.AssertionError) throw error;
    return { code: error.code ?? error.stack };
  }
}

class Model {
  messages = 0;
  pending = new Set();
  controllers = [];
  buffers = Array.from({ length: SLOTS }, () => new Uint8Array(ROOM));
  ops = this.buffers.map(() => operation({ active: false, done: true }));

  constructor(comm, seen) {
    Object.assign(this, { comm, seen });
    this.requests = this.buffers.map((buffer, tag) => comm.recvInit(buffer, 0, tag));
  }

  start(slot, instant) {
    const { comm, requests, ops } = this;
    if (slot < PERSISTENT_SLOTS) {
      const { code } = attempt(() => requests[slot].start());
      if (ops[slot].active !== 'maybe')
        assert.equal(code, ops[slot].active ? 'HAWSER_INVALID_STATE' : undefined);
      if (code) return;
      if ([...this.pending].some((wait) => wait.ops.includes(ops[slot]))) this.seen.restartsUnderPromises++;
    } else {
      if (ops[slot].active !== false) return;
      requests[slot] = instant
        ? comm.isend(this.buffers[slot], hawser.NO_RANK)
        : comm.irecv(this.buffers[slot], 0, slot);
    }
    ops[slot] = operation({ done: instant && slot >= PERSISTENT_SLOTS });
  }

  /** Each message has a length of its own, so a status shows which one it is about. */
  deliver(slot, tooLong) {
    const op = this.ops[slot];
    if (op.done) return;
    const id = ++this.messages;
    this.comm.sendSync(new Uint8Array(tooLong ? ROOM + 1 : id).fill(id), 0, slot, { mode: 'synchronous' });
    Object.assign(op, { done: true }, tooLong ? { code: 'HAWSER_TRUNCATED' } : { bytes: id });
    if (!tooLong) assert.equal(this.buffers[slot][id - 1], id);
    this.#doubt();
  }

  cancel(slot) {
    const op = this.ops[slot];
    assert.equal(this.requests[slot].cancel(), !op.done);
    if (!op.done) Object.assign(op, { done: true, active: false, code: 'HAWSER_CANCELLED' });
    this.#doubt();
  }

  test(slot) {
    const outcome = attempt(() => this.requests[slot].test());
    if (this.ops[slot].done) this.#checkOne(this.ops[slot], outcome);
    else assert.deepEqual(outcome, { value: undefined });
  }

  waitSync(slot) {
    const op = this.ops[slot];
    const outcome = attempt(() => this.requests[slot].waitSync(op.done ? undefined : { timeoutMs: 0 }));
    if (op.done) this.#checkOne(op, outcome);
    else assert.equal(outcome.code, 'HAWSER_TIMEOUT');
  }

  wait(slot, limit) {
    const op = this.ops[slot];
    const controller = new AbortController();
    const options = { signal: { signal: controller.signal }, timeout: { timeoutMs: 0 } }[limit];
    if (limit === 'signal') this.controllers.push(controller);
    const excuse = () => (limit === 'timeout' ? 'HAWSER_TIMEOUT' : controller.signal.aborted && 'ABORTED');
    this.#follow(
      this.requests[slot].wait(options),
      [op],
      () => op.done || Boolean(excuse()),
      (outcome) => {
        if (outcome.code !== undefined && outcome.code === excuse()) this.seen.givenUp++;
        else this.#checkOne(op, outcome);
      },
    );
  }

  abort() {
    this.controllers.shift()?.abort(ABORTED);
  }

  list(want, form) {
    const ops = [...this.ops];
    const sure = ops.filter(({ active }) => active === true);
    const possible = ops.filter(({ active }) => active !== false);
    const due = () => {
      const finished = (op) => op.done && !cancelled(op);
      return possible.every(({ done }) => done) || (want !== 'All' && sure.some(finished));
    };
    const expected = sure.filter((op) => op.done && !cancelled(op));
    const check = (outcome) => this.#checkList(want, { ops, sure, possible, expected }, outcome);
    if (form === 'promise') return this.#follow(hawser[`wait${want}`](this.requests), possible, due, check);
    if (form === 'blocking') return due() && check(attempt(() => hawser[`wait${want}Sync`](this.requests)));
    const outcome = attempt(() => hawser[`test${want}`](this.requests));
    if (want === 'All' && !due()) assert.deepEqual(outcome, { value: undefined });
    else if (outcome.code || [outcome.value ?? []].flat().length > 0) check(outcome);
    else assert.equal(expected.length, 0, 'a finished request was left out');
  }

  /** Every promise that has reason to settle does, which a hang would show. */
  async settle() {
    for (let due; (due = [...this.pending].find((wait) => wait.due()));) await due.checked;
    await turn();
    if (this.failure) throw this.failure;
  }

  async finish() {
    for (let slot = 0; slot < SLOTS; slot++) this.cancel(slot);
    await this.settle();
    assert.equal(this.pending.size, 0);
    for (const request of this.requests) attempt(() => request.test());
  }

  #follow(promise, ops, due, check) {
    const wait = { ops, due };
    this.pending.add(wait);
    this.#doubt();
    wait.checked = promise
      .then(
        (value) => ({ value }),
        (error) => ({ code: error.code ?? error.stack }),
      )
      .then(check)
      .catch((error) => (this.failure ??= error))
      .finally(() => this.pending.delete(wait));
  }

  #doubt() {
    for (const { ops } of this.pending) for (const op of ops) if (op.done && op.active) op.active = 'maybe';
  }

  #checkOne(op, { value, code }) {
    assert.ok(op.done, 'an operation was reported before it finished');
    assert.deepEqual([code, value?.bytes], [op.code, op.code ? undefined : op.bytes]);
    op.active = false;
  }

  #checkList(want, { ops, sure, possible, expected }, { value, code }) {
    if (code !== undefined) {
      const failures = possible.filter(failed);
      assert.equal(code, failures[0]?.code);
      for (const op of failures) op.active &&= failures.length === 1 ? false : 'maybe';
      return void this.seen.failuresInLists++;
    }
    if (want === 'All') {
      assert.ok(!sure.some(failed), 'a failure was passed over');
      for (const op of possible) assert.ok(op.done);
      assert.deepEqual(
        value.map(({ bytes }) => bytes),
        ops.map(({ bytes }) => bytes),
      );
      for (const op of possible) op.active = false;
      return;
    }
    const completions = [value ?? []].flat();
    const reported = completions.map(({ index }) => ops[index]);
    for (const { index, status } of completions) {
      assert.ok(possible.includes(ops[index]), 'an inactive request was reported');
      this.#checkOne(ops[index], { value: status });
    }
    if (reported.length === 0) assert.ok(sure.every(cancelled), 'a wait ended with nothing');
    if (want === 'Some')
      assert.ok(
        expected.every((op) => reported.includes(op)),
        'a finished request was left out',
      );
    if (reported.length > 1) this.seen.severalAtOnce++;
  }
}

const slot = fc.nat(SLOTS - 1);
const step = (weight, name, ...args) => ({ weight, arbitrary: fc.tuple(fc.constant(name), ...args) });
const steps = fc.oneof(
  step(5, 'start', slot, fc.boolean()),
  step(4, 'deliver', slot, fc.constantFrom(false, false, false, true)),
  step(3, 'wait', slot, fc.constantFrom('none', 'none', 'signal', 'timeout')),
  step(3, 'list', fc.constantFrom('All', 'Any', 'Some'), fc.constantFrom('promise', 'blocking', 'test')),
  step(2, 'test', slot),
  ...['waitSync', 'cancel'].map((name) => step(1, name, slot)),
  ...['abort', 'settle'].map((name) => step(1, name)),
);

await play({
  async random(comm, runs) {
    const seen = { restartsUnderPromises: 0, givenUp: 0, failuresInLists: 0, severalAtOnce: 0 };
    const property = fc.asyncProperty(fc.array(steps, { maxLength: 60, size: 'max' }), async (calls) => {
      const model = new Model(comm, seen);
      for (const [name, ...args] of calls) {
        if (name === 'settle') await model.settle();
        else model[name](...args);
      }
      await model.finish();
    });
    await fc.assert(property, { seed: 1, numRuns: Number(runs), endOnFailure: true, timeout: 60_000 });
    return seen;
  },

  async busyList(comm) {
    const stop = comm.irecv(new Uint8Array(1), 0);
    comm.isend(new Uint8Array(1), 0);
    const busy = () => comm.isend(new Uint8Array(1), hawser.NO_RANK);
    return hawser.waitSomeSync([stop, busy()]).map(({ index }) => index);
  },

  async startAllOrNone(comm) {
    const lost = new Uint8Array(1);
    const [good, bad] = [comm.recvInit(new Uint8Array(1), 0), comm.recvInit(lost, 0)];
    structuredClone(lost.buffer, { transfer: [lost.buffer] });
    const codes = [
      [good, bad],
      [good, good],
    ].map((list) => attempt(() => hawser.startAll(list)).code);
    return { codes, started: good.cancel() };
  },
});
