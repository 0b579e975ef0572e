import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from '../../../dist/btl/faults/random.js';
import { ANY_SOURCE, waitAll, waitAllSync } from 'hawser';
import { cpuMeter, liveMegabytes, peakMegabytes, play } from './scene.js';

const QUEUED = 100_000;
const inOrder = Array.from({ length: QUEUED }, (_, index) => index);

/** Runs `part` ten times, and gives the growth in memory after the first. */
async function growthOver(part) {
  await part();
  const [live, peak] = [liveMegabytes(), peakMegabytes()];
  for (let count = 1; count < 10; count++) await part();
  return { live: liveMegabytes() - live, peak: peakMegabytes() - peak };
}

await play({
  async flood(comm) {
    const data = new Int32Array(1000);
    const messages = Math.ceil(2 ** 31 / data.byteLength);
    await comm.barrier();
    const before = peakMegabytes();
    if (comm.rank === 1) await sleep(1500);
    for (let index = 0; index < messages; index++) {
      if (comm.rank === 0) comm.sendSync(data.fill(index, -1), 1);
      else comm.recvSync(data, 0);
      assert.equal(data.at(-1), index);
    }
    return peakMegabytes() - before;
  },

  async lastFirst(comm) {
    const data = new Int32Array(QUEUED * 256);
    const part = (index) => data.subarray(index * 256, (index + 1) * 256);
    if (comm.rank === 0)
      return void (await waitAll(inOrder.map((tag) => comm.isend(part(tag).fill(tag), 1, tag))));
    const before = liveMegabytes();
    await comm.probe(0, QUEUED - 1);
    const queuedMegabytes = liveMegabytes() - before;
    const into = part(0);
    await comm.recv(into, 0, QUEUED - 1);
    assert.equal(into[255], QUEUED - 1);
    const rest = inOrder.slice(0, -1).reverse();
    await waitAll(rest.map((tag) => comm.irecv(part(tag), 0, tag)));
    assert.ok(rest.every((tag) => part(tag)[255] === tag));
    return queuedMegabytes;
  },

  async huge(comm) {
    const data = new Float64Array(2 ** 28 + 3);
    const marks = [data.length - 1];
    for (let index = 0; index < data.length; index += 99_991) marks.push(index);
    if (comm.rank === 0) {
      for (const index of marks) data[index] = index + 1;
      return comm.sendSync(data, 1);
    }
    const { bytes } = await comm.recv(data, 0);
    return { bytes, intact: marks.every((index) => data[index] === index + 1) };
  },

  async awaited(comm) {
    const data = new Int32Array(2);
    let ticks = 0;
    const timer = setInterval(() => ticks++, 10);
    const cpuMs = cpuMeter();
    const growth = await growthOver(async () => {
      for (let count = 0; count < 100_000; count++)
        await (comm.rank === 0 ? comm.send(data, 1) : comm.recv(data, 0));
    });
    clearInterval(timer);
    return { ...growth, ticks, cpuMs: cpuMs() };
  },

  small(comm) {
    const cells = Array.from({ length: 100 }, () => new Float64Array(1));
    return growthOver(() => {
      for (let count = 0; count < 10_000; count++) {
        waitAllSync(
          cells.map((cell) => (comm.rank === 0 ? comm.isend(cell.fill(count), 1) : comm.irecv(cell, 0))),
        );
        assert.equal(cells[99][0], count);
      }
    });
  },

  /** The CPU time to match 100,000 queued messages, or receives, in each of several orders. */
  async matching(comm) {
    const random = new Random(1);
    const keys = inOrder.map(() => random.fraction());
    const orders = {
      inOrder,
      reversed: inOrder.toReversed(),
      shuffled: inOrder.toSorted((a, b) => keys[a] - keys[b]),
    };
    const into = new Int32Array(QUEUED);
    const costs = {};
    for (const [name, order] of Object.entries(orders)) {
      const send = () => inOrder.map((tag) => comm.isend(Int32Array.of(tag), 0, tag));
      const post = () =>
        order.map((tag) => comm.irecv(into.subarray(tag, tag + 1), tag % 2 ? ANY_SOURCE : 0, tag));
      for (const queued of ['messages', 'receives']) {
        into.fill(-1);
        const cpuMs = cpuMeter();
        const first = queued === 'messages' ? send() : post();
        if (queued === 'messages') await comm.probe(0, QUEUED - 1);
        await waitAll([...first, ...(queued === 'messages' ? post() : send())]);
        costs[`${queued} ${name}`] = cpuMs();
        assert.ok(into.every((value, tag) => value === tag));
      }
    }
    return costs;
  },
});
