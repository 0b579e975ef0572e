// The calls that concern the process as a whole. This is the only state outside a rank's own objects.

import { atCall, HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { Communicator, familyOf } from '../api/communicator.js';
import { Hub } from './hub.js';
import { Session } from './session.js';
import { LocalRank } from './local-rank.js';
import { type Stats, statsOfStack } from './stats.js';
import { loadTransports } from './transports.js';

let joining: Promise<Session> | undefined;
let session: Session | undefined;

async function join(): Promise<Session> {
  await loadTransports();
  const rank = new LocalRank();
  const logging = rank.settings.recover ? await import('../vprotocol/host/recovery.js') : undefined;
  const recovery = logging && new logging.Recovery(rank);
  await rank.join();
  session = new Session(rank, recovery);
  return session;
}

export function sessionIfJoined(): Session | undefined {
  return session;
}

export function currentSession(call: string): Session {
  if (session === undefined)
    throw new HawserError('HAWSER_INVALID_STATE', `${call}() needs "await init()" first`);
  return session;
}

/** Joins the job and returns the world. With no launcher at all, the job has one rank. Later calls give the same. */
export async function init(options?: NoOptions): Promise<Communicator> {
  checkNoOptions('init', options);
  const { stack, world } = await (joining ??= join()).catch((error) => Promise.reject(atCall(error)));
  if (stack.finalized)
    throw new HawserError('HAWSER_FINALIZED', `rank ${stack.rank}: this rank has already finalized`);
  return world;
}

/** Waits until nothing is owed to any peer, then leaves the job. Ending, or `process.exit(0)`, does the same. */
export async function finalize(options?: NoOptions): Promise<void> {
  checkNoOptions('finalize', options);
  await (session ?? (await joining))?.finalize();
}

/** As {@link finalize}, but blocks the thread. */
export function finalizeSync(options?: NoOptions): void {
  checkNoOptions('finalize', options);
  session?.finalizeSync();
}

/** Moves whatever can move now, and does not wait. For the inner loop of a long computation. A replay may call it any number of times. */
export function progress(options?: NoOptions): void {
  if (options !== undefined) checkNoOptions('progress', options);
  const hub = Hub.current;
  if (hub === undefined || hub.operator.running) return;
  if (session?.stack.finalized === false) session.stack.engine.advance();
  else if (hub.servesConnections) hub.engine.advance();
}

/** Ends every rank. The job's exit status is `code`, or 1 if that would be 0. */
export function abort(code: number = 1): never {
  process.exit(code & 0xff || 1);
}

/** This rank's counters in its job or, given a connection, on that. */
export function stats(of?: Communicator | NoOptions): Stats {
  if (of instanceof Communicator) return statsOfStack(familyOf(of).stack);
  checkNoOptions('stats', of);
  if (session === undefined && Hub.current?.servesConnections)
    throw new HawserError(
      'HAWSER_INVALID_STATE',
      'stats() needs "await init()" first, or a connection: stats(comm)',
    );
  return currentSession('stats').stats();
}
