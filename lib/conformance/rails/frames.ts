// Checks on how rails carry frames.
import assert from 'node:assert/strict';
import { Commit } from '../../../btl/btl.js';
import type { Frame } from './frame.js';
import { type RailCheck, RESEND_MS } from './rig.js';

const COMMITS = { Now: Commit.Now, Soon: Commit.Soon, Lent: Commit.Lent, Streamed: Commit.Streamed };
/** More than any rail has reason to hold for a peer that does not read. */
const FLOOD_BYTES = 64 * 2 ** 20;

function lengthsUpTo(longest: number): number[] {
  const powers = Array.from({ length: Math.floor(Math.log2(longest)) }, (_, power) => 2 ** power);
  return [0, ...powers.flatMap((length) => [length, length + 1]), longest - 1, longest, 3];
}

export const frameChecks: Record<string, RailCheck> = {
  'frames of every length arrive intact, however they are written'(rig) {
    const [a, b] = rig.job({}, {});
    const lengths = lengthsUpTo(a.railTo(1).record.maxSendSize);
    for (const how of Object.values(COMMITS)) rig.carry(a, b, lengths, { how, flush: how === Commit.Soon });
    a.witness.placing = true;
    rig.carry(b, a, lengths);
    if (a.railTo(1).outlet.nextPayload !== undefined) rig.carry(a, b, lengths.slice(1), { inPlace: true });
  },

  'three ranks that all begin at once hear each other on the right rails'(rig) {
    const ranks = rig.job({}, {}, {});
    const links = ranks.flatMap((from) => ranks.filter((to) => to !== from).map((to) => ({ from, to })));
    for (let round = 0; round < 20; round++) {
      const frames = links.map(({ from, to }) => ({ from, frame: rig.frame(from, to, 100 * round) }));
      for (const { from, frame } of frames.filter(({ from, frame }) => !from.write(frame)))
        rig.send(from, frame);
      rig.awaitArrival(frames.map(({ frame }) => frame));
    }
  },

  'a committed frame leaves with no further call'(rig) {
    const [a, b] = rig.pair();
    for (const [name, how] of Object.entries(COMMITS)) {
      for (const length of [8, a.railTo(1).record.maxSendSize]) {
        let frame: Frame | undefined;
        const leaves = (): boolean => {
          // A later frame could push an earlier one out, so only the latest counts.
          if (frame === undefined || a.railTo(1).record.needsAck) {
            a.busy = false;
            rig.send(a, (frame = rig.frame(a, b, length)), { how });
            a.busy = true;
          }
          return rig.runFor(RESEND_MS, () => frame!.arrivedOn);
        };
        rig.until(leaves, `while its sender computed, a frame committed as ${name} did not arrive`);
        a.busy = false;
      }
    }
  },

  'a full rail refuses, and says when it has room'(rig) {
    const [a, b] = rig.pair();
    const { maxSendSize, needsAck } = a.railTo(1).record;
    const taken: Frame[] = [];
    let refused = false;
    while (!refused && taken.length * maxSendSize < FLOOD_BYTES) {
      const frame = rig.frame(a, b, maxSendSize);
      if (a.write(frame)) taken.push(frame);
      else refused = true;
    }
    if (refused) rig.awaitReady(a, 1);
    // One that may lose frames may also drop them.
    else assert(needsAck, `a rail took ${FLOOD_BYTES} bytes for a peer that read none, and refused nothing`);
    if (!needsAck) rig.awaitArrival(taken);
    rig.carry(a, b, [maxSendSize]);
  },

  'an idle rank may sleep, and a frame wakes it'(rig) {
    const [a, b] = rig.job({}, {});
    for (let round = 0; round < 3; round++) {
      rig.until(() => b.asleep, 'with nothing to do, poll() did not return 0 and arm() true');
      rig.carry(a, b, [8]);
    }
  },
};
