// Checks on whom a transport talks to, and on how that ends.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, readlinkSync } from 'node:fs';
import { Commit } from '../../../btl/btl.js';
import { type BareRank, SIZE } from './bare-rank.js';
import type { Frame } from './frame.js';
import type { RailCheck, Rig } from './rig.js';

/** Tries for a while to be heard, and gives the frame if the rail took it. */
function knock(rig: Rig, from: BareRank, to: BareRank): Frame[] {
  const frame = rig.frame(from, to, 8);
  const taken = rig.runFor(undefined, () => from.write(frame));
  rig.runFor();
  return taken ? [frame] : [];
}

/** But for the pollers', which the event loop closes. */
function openDescriptors(): string[] {
  return readdirSync('/proc/self/fd').flatMap((fd) => {
    try {
      return [readlinkSync(`/proc/self/fd/${fd}`)].filter((target) => !target.includes('eventpoll'));
    } catch {
      // That of the listing itself.
      return [];
    }
  });
}

export const peerChecks: Record<string, RailCheck> = {
  'railsTo gives the same rails each time, and none to a rank without the transport'(rig) {
    const [a] = rig.job({}, {});
    const rails = [...a.railsTo(1)];
    assert(a.railTo(1) === rails[0] && a.railsTo(1).length === rails.length, 'railsTo gave new rails');
    assert(a.railsTo(SIZE - 1).length === 0, 'railsTo gave a rail to a rank whose card has no address');
  },

  "a process without the job's secret is not heard"(rig) {
    const [a, stranger, b] = rig.job({}, { secret: randomBytes(32) }, {});
    knock(rig, stranger, a);
    rig.carry(b, a, [8]);
  },

  'a restarted peer is heard once its card is known, and its last incarnation no more'(rig) {
    const [a, old] = rig.pair();
    const oldRail = a.railTo(1);
    const restarted = rig.open({ rank: 1, incarnation: 1 });
    restarted.cards.set(0, a.card);
    restarted.start();
    const early = knock(rig, restarted, a);
    a.cards.set(1, restarted.card);
    a.forget(1);
    assert(a.railTo(1) !== oldRail, 'railsTo gave a rail that had been forgotten');
    rig.awaitArrival(early);
    rig.carry(restarted, a, [8]);
    rig.carry(a, restarted, [8]);
    const up = (): boolean =>
      !restarted.witness.isDown(restarted.railTo(0)) && !a.witness.isDown(a.railTo(1));
    rig.until(up, 'a rail that went down carries frames again, and no railUp came');
    knock(rig, old, a);
  },

  'close leaves no descriptor open or watched, and reports nothing'(rig) {
    const useAndClose = (): void => {
      const ranks = rig.pair();
      // With something under way.
      ranks[0].write(rig.frame(ranks[0], ranks[1], 8), { how: Commit.Soon });
      for (const rank of ranks) rank.close();
      rig.runFor();
      for (const { watched } of ranks) assert(watched.size === 0, 'close() left a descriptor in the poller');
    };
    // What a process opens once is no leak.
    useAndClose();
    const before = openDescriptors();
    useAndClose();
    const after = openDescriptors();
    const left = after.filter((target) => !before.includes(target));
    assert(after.length <= before.length, `close() left descriptors open: ${left.join(', ')}`);
  },
};
