// A generation holds no messages. So the ranks' states belong together only if none is on its way between them.
import { type Communicator, familyOf } from '../api/communicator.js';
import { whereActive } from '../comm/call-sites.js';
import { refuse } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import { windowsOf } from '../osc/windows.js';
import type { Snapshot } from '../pml/snapshot.js';
import { outcomeOf, type Steps } from './steps.js';

/** Refuses a state that a request or a collective has yet to finish with. */
export function checkIdle(stack: Stack, { pending }: Snapshot): void {
  windowsOf(stack).checkBetweenEpochs('checkpointJob()');
  const waiting = pending.some(({ kind, context }) => kind !== 'send' && context >= 0);
  if (stack.activeRequests > 0 || waiting || stack.boards?.active) {
    const problem =
      'checkpointJob() is refused while a request or a collective is active: wait for it, or cancel it';
    refuse(stack, 'HAWSER_INVALID_STATE', problem + whereActive(stack));
  }
}

/**
 * Ends once every message that was sent to this rank has arrived. Each rank sends a marker to the peers that it has
 * dealt with, and messages between two ranks arrive in order, whatever their communicator.
 */
export function* flushMessages(comm: Communicator, peers: readonly number[]): Steps<void> {
  const markers = new Int32Array(comm.size);
  for (const peer of peers) markers[peer] = 1;
  yield* outcomeOf(comm.allreduce(markers, markers, 'sum'));
  const receives = Array.from({ length: markers[comm.rank] }, () => comm.recvValue());
  const steps = [...receives, ...peers.map((peer) => comm.sendValue(undefined, peer))];
  // The first failure stands for the rest.
  for (const step of steps) step.catch(() => {});
  for (const step of steps) yield step;
}

/** Call after `flushMessages`. What was sent on a communicator that this rank has freed can never be received. */
export function checkReceived(comm: Communicator, { unexpected }: Snapshot): void {
  const family = familyOf(comm);
  const open = new Set(family.save().sequences.map(([context]) => context));
  const [first, ...rest] = unexpected.filter(({ context }) => open.has(context));
  if (first === undefined) return;
  const more = rest.length === 0 ? '' : `, and ${rest.length} more`;
  const problem =
    `checkpointJob() is refused while a message is unreceived, since a resumed job would lose it: ` +
    `one from rank ${first.peer} with tag ${first.tag} in ${first.label}${more}`;
  refuse(family.stack, 'HAWSER_INVALID_STATE', problem);
}
