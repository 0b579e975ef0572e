// Draws a round: a few messages, and an order for the steps of both ranks. Each rank draws the same.
import { MISHAPS_OF } from './buffers.js';

/** Longer than any rail's eager limit. */
export const LONG_BYTES = 600_000;
const LENGTHS = [
  [1, 200],
  [200, 70_000],
  [70_000, LONG_BYTES],
  [LONG_BYTES, 2 * LONG_BYTES],
  [LONG_BYTES, 4 * LONG_BYTES],
];
const KINDS = Object.keys(MISHAPS_OF);

export const SITUATIONS = KINDS.flatMap((kind) =>
  MISHAPS_OF[kind].flatMap((mishap) => [true, false].map((sends) => ({ kind, mishap, sends }))),
);
const SIMPLEST = SITUATIONS.filter(({ kind }) => kind === 'ordinary' || kind === 'wasm');

function drawMessage(random, id, tag, situation, [least, most]) {
  const sender = random.below(2);
  const ends = [0, 1].map((rank) => {
    const sends = rank === sender;
    const kind = sends === situation.sends ? situation.kind : random.pick(KINDS);
    const other = random.chance(0.15) ? random.pick(MISHAPS_OF[kind]) : undefined;
    const mishap = sends === situation.sends ? situation.mishap : other;
    const [awaited, kept] = [random.chance(0.5), random.chance(0.5)];
    return { sends, kind, mishap, awaited, kept, offset: random.pick([0, 1 + random.below(5000)]) };
  });
  return { id, tag, length: least + random.below(most - least), ends };
}

function drawSteps(random, { tag, ends }) {
  const first = random.below(2);
  const steps = [first, 1 - first].map((rank) => ({ rank, tag, action: 'start' }));
  for (let turn = random.below(2); turn < 6; turn++) steps.push({ rank: turn % 2, action: 'poll' });
  for (const rank of [0, 1].filter((rank) => ends[rank].mishap !== undefined)) {
    const start = steps.findIndex((step) => step.rank === rank);
    steps.splice(start + 1 + random.below(4), 0, { rank, tag, action: 'strike' });
  }
  return steps;
}

/** The mishap comes once the receiver has asked for the bytes, and before the sender has heard. */
function aimedSteps({ tag, ends }, { sends }) {
  const sender = ends[0].sends ? 0 : 1;
  const receiver = 1 - sender;
  return [
    [sender, 'start'],
    [receiver, 'start'],
    [receiver, 'poll'],
    [sends ? sender : receiver, 'strike'],
    [sender, 'poll'],
  ].map(([rank, action]) => ({ rank, tag, action }));
}

/** Each round's first message takes the next situation. The first lap aims at them, and the rest leave it to chance. */
export function drawRound(random, round) {
  const situation = SITUATIONS[round % SITUATIONS.length];
  if (round < SITUATIONS.length) {
    const message = drawMessage(random, 4 * round, 0, situation, LENGTHS.at(-1));
    // Only memory that its next owner drops can be freed under the peer.
    for (const end of message.ends) end.kept = false;
    return { messages: [message], steps: aimedSteps(message, situation), inTurns: true };
  }
  const messages = Array.from({ length: 1 + random.below(4) }, (_, tag) =>
    drawMessage(
      random,
      4 * round + tag,
      tag,
      tag === 0 ? situation : random.pick(SIMPLEST),
      random.pick(LENGTHS),
    ),
  );
  const queues = messages.map((message) => drawSteps(random, message));
  const steps = [];
  // Mostly one message at a time, or another's polls would always finish it before its mishap.
  for (let queue = queues[0]; queues.some(({ length }) => length > 0);) {
    if (queue.length === 0 || random.chance(0.2)) queue = random.pick(queues);
    steps.push(...queue.splice(0, 1));
  }
  return { messages, steps, inTurns: random.chance(0.5) };
}
