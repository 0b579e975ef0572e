// Two ranks lose buffers in the middle of their messages. Arguments: a folder with the FIFOs 0 and 1, a seed, and how many
// times to go through the situations. Rank 0 prints what arose, as JSON.
import assert from 'node:assert/strict';
import { openSync, readSync, writeSync } from 'node:fs';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { init, stats } from 'hawser';
import { Random } from '../../../../dist/btl/faults/random.js';
import { KINDS, stopWorker } from './buffers.js';
import { assertZero, End } from './end.js';
import { drawRound, LONG_BYTES, SITUATIONS } from './plan.js';
import { buffersAlive, pinsHeld } from './watch.js';

const DETACHED = 'HAWSER_BUFFER_DETACHED';
const UNUSED_TAG = 99;
const PATIENCE_MS = 20_000;
const [folder, seed, laps] = process.argv.slice(2);
const comm = await init();
const recovers = process.env.HAWSER_RECOVER === '1';
const [myFifo, theirFifo] = [comm.rank, 1 - comm.rank].map((rank) => openSync(`${folder}/${rank}`, 'r+'));
const arose = {};
const count = (what) => (arose[what] = (arose[what] ?? 0) + 1);
const nameOf = ({ sends, kind, mishap }) => `${mishap} of a ${kind} ${sends ? 'send' : 'receive'}`;

/** In turns, one rank stands still while the other takes a step, so the seed fixes the order. Otherwise they race. */
async function takeSteps({ steps, inTurns }, ends) {
  const baton = new Uint8Array(1);
  for (const [index, { rank, action, tag }] of steps.entries()) {
    if (rank !== comm.rank) continue;
    if (inTurns && steps[index - 1]?.rank === 1 - rank) readSync(myFifo, baton);
    const end = ends[tag];
    if (action === 'start') {
      end.start(comm);
    } else if (action === 'poll') {
      if (inTurns) comm.iprobe(1 - rank, UNUSED_TAG);
      else await nextTurn();
    } else {
      end.whilePinned = end.counts.pinned > 0;
      end.struck = end.strike();
      end.beforePeer =
        inTurns && !steps.slice(0, index).some((step) => step.tag === tag && step.rank !== rank);
    }
    if (inTurns && steps[index + 1]?.rank === 1 - rank) writeSync(theirFifo, baton);
  }
}

function judge(send, receive, length) {
  const outcomes = `${send.outcome} and ${receive.outcome}: ${send.label} to ${receive.label}`;
  // A message may have left whole before the loss. Under recovery, the log has a copy.
  const sendMustFail = send.lost && send.beforePeer && length >= LONG_BYTES && !recovers && !receive.lost;
  for (const [{ outcome }, mayFail, mustFail] of [
    [send, send.lost, sendMustFail],
    [receive, receive.lost || send.outcome === DETACHED, receive.lost],
  ])
    assert(outcome === 'ok' ? !mustFail : outcome === DETACHED && mayFail, outcomes);

  for (const { plan, lost, whilePinned, outcome } of [send, receive].filter(({ struck }) => struck)) {
    const role = `${plan.awaited ? 'awaited' : 'started'} ${plan.sends ? 'send' : 'receive'}`;
    count(nameOf(plan));
    if (outcome === DETACHED) count(`failed ${role}`);
    if (lost && whilePinned) count(`lost a pinned ${plan.sends ? 'send' : 'receive'}`);
  }
}

async function fuzz() {
  const random = new Random('pinning', seed);
  let earlier = [];
  for (let number = 0; number < laps * SITUATIONS.length; number++) {
    const round = drawRound(random, number);
    const ends = round.messages.map((message) => new End(message, message.ends[comm.rank]));
    await takeSteps(round, ends);
    await Promise.all(ends.map((end) => end.finish()));
    const both = await comm.allgatherValue(ends.map((end) => ({ ...end, untouchable: undefined })));
    for (const { tag, length, ends } of round.messages) {
      const sender = ends[0].sends ? 0 : 1;
      judge(both[sender][tag], both[1 - sender][tag], length);
    }
    for (const { untouchable, label } of [...earlier, ...ends])
      for (const bytes of untouchable) assertZero(bytes, `a write to freed or settled memory: ${label}`);
    earlier = ends;
    count(round.inTurns ? 'rounds in turns' : 'rounds that raced');
    // Neither rank may stand still for the next round while the other needs it for this one.
    await comm.barrier();
  }
}

/** How one awaited long message travels between two buffers of a kind. */
async function travel(kind) {
  const message = { id: 1, tag: 0, length: 10 * LONG_BYTES };
  const end = new End(message, { kind, offset: 0, sends: comm.rank === 0, awaited: true });
  const transfers = () => stats().gets + stats().puts;
  const before = transfers();
  end.start(comm);
  await end.finish();
  assert.equal(end.outcome, 'ok');
  const [send, receive] = await comm.allgatherValue({ ...end.counts, transfers: transfers() - before });
  return {
    byRdma: send.transfers + receive.transfers > 0,
    copiedOnce: send.copiedDirectly + receive.copiedDirectly === message.length,
    // What arrives in the same read as a fragment's header is copied again.
    mostlyReadInPlace: receive.readInPlace > message.length / 2,
    pinned: [send.everPinned, receive.everPinned],
  };
}

/** Hawser remembers the latest buffers for a fraction of a second. */
async function leftOver() {
  for (
    const deadline = performance.now() + PATIENCE_MS;
    buffersAlive() > 0 && performance.now() < deadline;
  ) {
    globalThis.gc();
    await sleep(50);
  }
  return { pins: pinsHeld(), buffers: buffersAlive(), bytes: process.memoryUsage().arrayBuffers };
}

await comm.barrier();
await fuzz();
const travels = {};
for (const kind of Object.keys(KINDS)) travels[kind] = await travel(kind);
await stopWorker();
const left = await comm.allgatherValue(await leftOver());
const missed = SITUATIONS.map(nameOf).filter((name) => !(name in arose));
if (comm.rank === 0) console.log(JSON.stringify({ arose, missed, travels, left }));
