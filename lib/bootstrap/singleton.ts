import { randomBytes } from 'node:crypto';
import type { Bootstrap } from './bootstrap.js';

/** A job of one rank, for a program that no launcher started. */
export function singleton(): Bootstrap {
  const secret = randomBytes(32);
  let ownCard = '';
  return {
    name: 'singleton',
    rank: 0,
    size: 1,
    incarnation: 0,
    publish: (card) => void (ownCard = card),
    fence: (done) => done(),
    lookup: () => ownCard,
    secret: () => secret,
    hostMap: () => [0],
    listen: () => {},
    leave: (done) => done(),
    abort: () => {},
    close: () => {},
  };
}
