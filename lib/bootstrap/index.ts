import { createRequire } from 'node:module';
import { packagePath } from '../base/package.js';
import type { Poller } from '../base/poller.js';
import { workerThreads } from '../base/threads.js';
import type { Bootstrap } from './bootstrap.js';
import { connectLink } from './link-bootstrap.js';
import { LINK_VARIABLE } from './link-messages.js';
import { connectProcessManager } from './pmi-select.js';
import { connectRoot } from './root/index.js';
import { singleton } from './singleton.js';

const linkAddress = process.env[LINK_VARIABLE];
const ownsLink = linkAddress !== undefined && take('HAWSER_LINK_OWNER', linkAddress);
const { HAWSER_ROOT, HAWSER_RANK, HAWSER_SIZE, HAWSER_SECRET } = process.env;
const ownsPlace =
  Boolean(HAWSER_ROOT || HAWSER_SIZE) && take('HAWSER_PLACE_OWNER', `${HAWSER_ROOT ?? ''}/${HAWSER_RANK}`);
if (ownsLink) makeOutputBlocking();

/**
 * A rank belongs to the first process that loads Hawser. That lets it pass through any wrapper,
 * but not to the children and Workers that the program starts, even before init().
 */
function take(variable: string, rank: string): boolean {
  const mine = `${rank}:${process.pid}`;
  const owner = process.env[variable];
  if (owner?.startsWith(`${rank}:`)) return owner === mine && workerThreads().isMainThread;
  process.env[variable] = mine;
  return true;
}

function makeOutputBlocking(): void {
  createRequire(import.meta.url)(packagePath('dist/lib/bootstrap/link-stdio.cjs'));
}

/** Finds out who started this process, and joins its job. */
export function connectBootstrap(poller: Poller): Bootstrap {
  const bootstrap = connect(poller);
  if (bootstrap === undefined) return singleton();
  makeOutputBlocking();
  return bootstrap;
}

function connect(poller: Poller): Bootstrap | undefined {
  if (ownsLink) return connectLink(poller, linkAddress!);
  if (!ownsPlace) return connectProcessManager(poller);
  const env = { HAWSER_ROOT, HAWSER_RANK, HAWSER_SIZE, HAWSER_SECRET };
  if (HAWSER_ROOT) return connectRoot(poller, env);
  const managed = connectProcessManager(poller);
  // One of several ranks that ran alone would give a wrong result, so have it say what it lacks.
  return managed ?? (Number(HAWSER_SIZE) > 1 ? connectRoot(poller, env) : undefined);
}
