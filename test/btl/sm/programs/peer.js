// Rank 1 on a bare transport: peer.js SCENE CARD-OF-RANK-0. Prints its card, then each thing that it has to say.
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { native } from '../../../../dist/btl/sm/native.js';
import { pattern, Rank, span } from '../harness.js';

const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);
const waitForCue = () => readSync(0, Buffer.alloc(1));
const rank = new Rank(1, [JSON.parse(process.argv[3])]);
say(rank.card);

function firstPayload() {
  rank.until(() => rank.frames.length > 0);
  return rank.frames[0].payload;
}

function useUpDescriptors() {
  const fds = [];
  try {
    for (;;) fds.push(openSync('/dev/null'));
  } catch {
    return fds;
  }
}

const scenes = {
  exit() {},

  sendAndDie() {
    for (const id of [1, 2, 3]) rank.send(0, id);
    process.kill(process.pid, 'SIGKILL');
  },

  put() {
    say(rank.copy('put', 0, span(pattern(100)), firstPayload()) ?? 'refused');
  },

  putOnCue() {
    waitForCue();
    scenes.put();
  },

  stallInPut() {
    const { copy } = native;
    native.copy = (...args) => {
      say('claimed');
      waitForCue();
      return copy(...args);
    };
    scenes.put();
  },

  expose() {
    rank.send(0, 0, rank.rail(0).expose(span(pattern(100)), 'read').key);
    say('exposed');
    waitForCue();
  },

  sendWithNoDescriptors() {
    const fds = useUpDescriptors();
    const refused = !rank.send(0, 1);
    rank.until(() => rank.events.length > 0);
    fds.forEach((fd) => closeSync(fd));
    rank.until(() => rank.events.includes('ready'));
    say({ refused, events: rank.events, sent: rank.send(0, 2) });
  },

  receiveWithNoDescriptors() {
    waitForCue();
    const fds = useUpDescriptors();
    rank.until(() => rank.warnings.length > 0);
    // One is enough for the connection, but not for the ring.
    closeSync(fds.pop());
    const later = performance.now() + 250;
    rank.until(() => performance.now() > later);
    const early = rank.drain();
    closeSync(fds.pop());
    firstPayload();
    say({ early, late: rank.drain(), warnings: rank.warnings });
  },
};
scenes[process.argv[2]]();
process.exit(0);
