// Assembles one rank's layers, for a real process and for the simulator alike.
import type { RailSink } from '../../btl/btl.js';
import { isAllocated } from '../base/alloc.js';
import { crc32c } from '../base/crc.js';
import { pin } from '../base/pin.js';
import { CallSites, whereActive } from '../comm/call-sites.js';
import type { Stack } from '../comm/stack.js';
import { ConvertorCache } from '../data/convertor-cache.js';
import { liveChoices } from '../engine/choices.js';
import type { Engine } from '../engine/engine.js';
import type { PmlOptions } from '../pml/core.js';
import { DrPml } from '../pml/dr-pml.js';
import type { Pml } from '../pml/pml.js';
import type { Pessimist } from '../vprotocol/pessimist.js';
import type { Lodging, Surroundings } from '../vprotocol/surroundings.js';

export interface Environment<E extends Engine>
  extends
    Omit<PmlOptions, 'checksum' | 'pin'>,
    Pick<Stack, 'synchronousSends' | 'hostMap' | 'sharingWith' | 'boards'>,
    Partial<Pick<Stack, 'connection' | 'convertors' | 'operator'>> {
  readonly callSites?: boolean;
  engineFor(pml: DrPml): E;
  /** Gives what the layers above call in place of the PML. */
  observe?(pml: DrPml): Pml;
  /** Gives what the transports report to in place of the PML. */
  sinkFor?(pml: DrPml): RailSink;
  /** The class is handed in, since only a rank that recovers loads it. */
  readonly recovery?: Lodging & { readonly Protocol: typeof Pessimist };
}

export interface Layers<E extends Engine> {
  /** What the program's communicators see. */
  readonly stack: Stack;
  readonly pml: DrPml;
  readonly engine: E;
  readonly protocol: Pessimist | undefined;
}

/** The transports are started, but nothing has made progress. */
export function buildStack<E extends Engine>(environment: Environment<E>): Layers<E> {
  const { rank, size, timers, credit, recovery, synchronousSends, hostMap, boards, warn } = environment;
  // What a transfer leaves in pinned memory may differ from what was logged.
  const pinOf: typeof pin =
    recovery === undefined ? pin : (buffer) => (isAllocated(buffer) ? pin(buffer) : undefined);
  const pml = new DrPml({ ...environment, checksum: crc32c, pin: pinOf });
  const engine = environment.engineFor(pml);
  const observed = environment.observe?.(pml) ?? pml;
  const surroundings: Surroundings | undefined = recovery && {
    ...recovery,
    ...{ rank, size, timers, credit, checksum: crc32c, incarnation: environment.incarnationOf(rank) },
    eagerLimit: (peer) => recovery.formerEagerLimit?.(peer) ?? pml.eagerLimit(peer),
    hasCredit: (peer, length, ahead) => pml.hasCredit(peer, length, ahead),
    posted: () => pml.posted(),
    activeRequests: () => stack.activeRequests,
    whereActive: () => whereActive(stack),
  };
  const protocol = recovery && new recovery.Protocol(observed, engine, surroundings!);
  if (protocol !== undefined) pml.hooks = protocol.pml;
  const stack: Stack = {
    ...{ rank, size, timers, synchronousSends, hostMap, boards, warn },
    sharingWith: environment.sharingWith,
    tap: pml,
    counters: pml.counters,
    pml: protocol?.pml ?? observed,
    engine: protocol?.engine ?? engine,
    choices: protocol?.choices ?? liveChoices,
    connection: environment.connection,
    convertors: environment.convertors ?? new ConvertorCache(),
    slab: pml.slab,
    replayable: protocol !== undefined,
    countCollective: protocol && (() => protocol.countCollective()),
    sites: environment.callSites ? new CallSites() : undefined,
    operator: environment.operator ?? { running: false },
    activeRequests: 0,
    lostSend: undefined,
    finalized: false,
  };
  const sink = environment.sinkFor?.(pml) ?? pml.sink;
  for (const btl of environment.btls) btl.start(sink);
  return { stack, pml, engine, protocol };
}
