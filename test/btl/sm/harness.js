// Ranks that hold one bare transport each, with a sink that records what it hears.
import { createPoller } from '../../../dist/lib/base/epoll.js';
import { Timers } from '../../../dist/lib/base/timers.js';
import { readSettings } from '../../../dist/lib/settings/table.js';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { smModule } from '../../../dist/btl/sm/index.js';
import { Commit, sendFrame } from '../../support/frames.js';

export const SECRET = Buffer.alloc(32, 7);

export function pattern(length, seed = 0) {
  return new Uint8Array(length).map((_, i) => i * 31 + (i >> 8) + seed);
}

export function span(bytes, offset = 0, length = bytes.length - offset) {
  return { bytes, offset, length };
}

export class Rank {
  frames = [];
  events = [];
  warnings = [];
  poller = createPoller();
  timers = new Timers(() => performance.now());

  /** Adds its card to `cards`, which the ranks of a job share. */
  constructor(
    rank,
    cards,
    { incarnation = 0, env = {}, secret = SECRET, module = smModule, hostId = 'here', sinkOf } = {},
  ) {
    this.btl = module.open({
      rank,
      size: 4,
      incarnation,
      host: 'host',
      hostId,
      settings: readSettings(env),
      poller: this.poller,
      timers: this.timers,
      secret: () => secret,
      cardOf: (peer) => cards[peer],
      warn: (message) => this.warnings.push(message),
    });
    this.card = cards[rank] = { host: 'host', hostId, incarnation, addresses: { sm: this.btl.address } };
    this.btl.start(
      sinkOf?.(this) ?? {
        receive: (rail, words, at, bytes, offset, length) =>
          this.frames.push({
            peer: rail.peer,
            header: words.slice(at, at + HEADER_WORDS),
            payload: bytes.slice(offset, offset + length),
          }),
        railReady: () => this.events.push('ready'),
        railDown: (rail, reason) => this.events.push(`down: ${reason}`),
        railUp: () => this.events.push('up'),
      },
    );
  }

  rail(peer) {
    return this.btl.railsTo(peer)[0];
  }

  /** Every word of the header is `id`. */
  send(peer, id, payload = new Uint8Array(0), more = false) {
    return sendFrame(
      this.rail(peer),
      new Int32Array(HEADER_WORDS).fill(id),
      payload,
      0,
      payload.length,
      more ? Commit.Soon : Commit.Now,
    );
  }

  /** Does all that can be done now, and takes the ids of the frames that came. */
  drain() {
    this.progress();
    return this.frames.splice(0).map((frame) => frame.header[0]);
  }

  progress() {
    this.timers.run(this.timers.now());
    while (this.poller.wait(0) + this.btl.poll() > 0);
  }

  until(condition) {
    for (this.progress(); !condition(); this.progress()) this.poller.wait(5);
  }

  /** The outcome of a put or get, or undefined if the rail refused it. */
  copy(kind, peer, local, key, keyOffset = 0) {
    let outcome;
    this.rail(peer)[kind](local, key, keyOffset, (ok) => (outcome = ok));
    if (outcome !== undefined) throw new Error('the callback ran inside the call');
    this.progress();
    return outcome;
  }

  close() {
    this.btl.close();
    this.poller.close();
  }
}

export function openRank(t, ...args) {
  const rank = new Rank(...args);
  t.teardown(() => rank.close());
  return rank;
}

/** Ranks 0 and 1, in this process. */
export function openPair(t, options) {
  const cards = [];
  return [openRank(t, 0, cards, options), openRank(t, 1, cards, options), cards];
}
