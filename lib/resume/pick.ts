// How the ranks of a launch agree on the generation to resume from.
import type { Communicator } from '../api/communicator.js';
import { HawserError } from '../base/errors.js';
import type { LoadedState } from '../values/state.js';
import { attempt, Damage, type Failure, failureOf, valueOf } from './failure.js';
import type { Keeper, Start } from './keeper.js';
import { readManifest } from './manifest.js';
import type { Part, Site } from './site.js';

export interface Picked {
  readonly part: Part;
  /** A replay has not read it, and may never need to. */
  readonly state?: LoadedState;
}

/** Collective. Takes the folder, and loads the newest generation that is whole on every rank, if there are any. */
export function pickGeneration(site: Site): { start: Start; picked: Picked | undefined } {
  const comm = site.privateWorld('init with --resume').waitSync();
  const found = fromKeeper(site, comm, 'use', (keeper) => {
    keeper.claim();
    return site.folder.generations();
  });
  const damage: string[] = [];
  let picked: Picked | undefined;
  for (const generation of found) {
    try {
      picked = open(site, comm, generation);
      break;
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      damage.push(error.message);
    }
  }
  comm.free();
  const resumed = picked?.part.generation ?? 0;
  if (damage.length > 0 && picked === undefined) {
    throw new HawserError(
      'HAWSER_UNRECOVERABLE',
      `there is no whole generation to resume from: ${damage.join('; ')}. ` +
        'Check that all hosts share the folder, or remove it to start afresh',
    );
  }
  if (damage.length > 0 && comm.rank === 0)
    site.logged(() => site.host.warn(`${damage.join('; ')}, so the job resumes from generation ${resumed}`));
  return { start: { newest: found[0] ?? 0, resumed }, picked };
}

function open(site: Site, comm: Communicator, generation: number): Picked {
  const path = site.folder.generation(generation);
  const { files } = fromKeeper(site, comm, 'read', () => readManifest(path));
  if (files.length !== comm.size) {
    throw new HawserError(
      'HAWSER_INVALID_SETTING',
      `${path} was saved by ${files.length} rank${files.length === 1 ? '' : 's'}, and this job has ${comm.size}: ` +
        `resume it with ${files.length}. To change the number, pass the data through writeArray() and readArray()`,
    );
  }
  const part = { generation, sums: files[comm.rank] };
  let state: LoadedState | undefined;
  const own = site.logged(() => failureOf(() => (state = site.load(part))));
  const failure = comm.allreduceValueSync(own, graver);
  return failure === undefined ? { part, state } : valueOf<Picked>({ failure });
}

/** Falling back is right only if nothing but damage is in the way. */
function graver(a: Failure | undefined, b: Failure | undefined): Failure | undefined {
  return a === undefined || (a.damage && b?.damage === false) ? b : a;
}

/** Every rank gets what rank 0's work returns or throws. */
function fromKeeper<T>(site: Site, comm: Communicator, verb: string, work: (keeper: Keeper) => T): T {
  const { keeper } = site;
  const result = keeper && site.logged(() => attempt(site.cannot(verb), () => work(keeper)));
  return valueOf(comm.bcastValueSync(result)!);
}
