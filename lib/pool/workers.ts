import type { Communicator } from '../api/communicator.js';
import { decodeCopy, type Serialised } from '../values/codec.js';
import { type Order, perform, type Reply, type Tasks } from './protocol.js';

/** Runs one task at a time, somewhere. */
export interface Worker {
  /** If this rejects, the task may not have started. */
  give(order: Serialised): Promise<void>;
  reply(): Promise<Reply<unknown>>;
  release(): Promise<void>;
}

export class RemoteWorker implements Worker {
  constructor(
    private readonly comm: Communicator,
    private readonly rank: number,
  ) {}

  give(order: Serialised): Promise<void> {
    return this.comm.sendValue(order, this.rank);
  }

  reply(): Promise<Reply<unknown>> {
    return this.comm.recvValue(this.rank);
  }

  release(): Promise<void> {
    return this.comm.sendValue(undefined, this.rank);
  }
}

/** For a root on its own. */
export function localWorker(tasks: Tasks): Worker {
  let order: Serialised | undefined;
  const copy = ({ tag, value }: Reply<Serialised>): Reply<unknown> => ({
    tag,
    value: decodeCopy(value.encoded),
  });
  return {
    give: async (next) => void (order = next),
    async reply() {
      const reply = perform(tasks, decodeCopy(order!.encoded) as Order);
      order = undefined;
      return copy(reply instanceof Promise ? await reply : reply);
    },
    release: async () => {},
  };
}

/** A worker's own side. */
export async function serve(comm: Communicator, tasks: Tasks, root: number): Promise<undefined> {
  for (;;) {
    const { value: order } = await comm.recvValue<Order | undefined>(root);
    if (order === undefined) return undefined;
    const reply = perform(tasks, order);
    const { tag, value } = reply instanceof Promise ? await reply : reply;
    await comm.sendValue(value, root, tag);
  }
}
