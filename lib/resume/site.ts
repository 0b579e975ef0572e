// One rank at the checkpoint folder: what saving and resuming share. Whatever they find or do there is logged, so a
// replay gets the same outcomes and writes nothing again.
import { createHash } from 'node:crypto';
import { join, resolve } from 'node:path';
import { Communicator } from '../api/communicator.js';
import type { Bootstrap } from '../bootstrap/bootstrap.js';
import { duplicate } from '../coll/calls/split.js';
import { promise } from '../coll/drive.js';
import { CALLS } from '../coll/signature.js';
import { termsOf } from '../coll/terms.js';
import type { Pending } from '../comm/pending.js';
import type { DrPml } from '../pml/dr-pml.js';
import type { LoadedState } from '../values/state.js';
import type { Pessimist } from '../vprotocol/pessimist.js';
import { attempt, valueOf } from './failure.js';
import { Folder, rankFileName } from './folder.js';
import { Keeper } from './keeper.js';
import type { FileSums } from './manifest.js';
import { readRankFile } from './rank-file.js';

/** This rank's file in a generation. */
export interface Part {
  readonly generation: number;
  readonly sums: FileSums;
}

export interface Host {
  readonly world: Communicator;
  readonly pml: DrPml;
  readonly protocol: Pessimist | undefined;
  readonly bootstrap: Bootstrap;
  warn(message: string): void;
}

export class Site {
  readonly folder: Folder;
  /** The same on every rank and in every incarnation. */
  readonly launch: string;
  /** Only rank 0 has one. */
  readonly keeper: Keeper | undefined;

  constructor(
    path: string,
    readonly host: Host,
  ) {
    const { world, bootstrap, warn } = host;
    this.folder = new Folder(resolve(path));
    this.launch = createHash('sha256').update('launch').update(bootstrap.secret()).digest('hex').slice(0, 16);
    this.keeper = world.rank === 0 ? new Keeper(this.folder, this.launch, warn) : undefined;
  }

  /** The program's next call on the world cannot come between the steps, and any other call in its place is a mismatch. */
  privateWorld(name: string): Pending<Communicator> {
    const { group, family } = this.host.world;
    return promise(group, name, undefined, () =>
      duplicate(group, {
        family,
        call: { ...CALLS.dup, name },
        terms: { ...termsOf(name), name: '' },
        make: (membership) => new Communicator(family, { ...membership, label: name }),
      }),
    );
  }

  load({ generation, sums }: Part): LoadedState {
    const { rank } = this.host.world;
    const path = join(this.folder.generation(generation), rankFileName(rank));
    return valueOf(attempt(this.cannot('read'), () => readRankFile(path, rank, sums)));
  }

  logged<T>(source: () => T): T {
    const { protocol } = this.host;
    return protocol === undefined ? source() : protocol.logged(source);
  }

  /** How a message about an error of the system's begins. */
  cannot(verb: string): string {
    return `rank ${this.host.world.rank} cannot ${verb} ${this.folder.path} (--checkpoint-dir)`;
  }
}
