import { HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import { ConvertorCache } from '../data/convertor-cache.js';
import { BufferPool } from '../pml/buffer-pool.js';
import { allDone, type Operation } from '../pml/operation.js';
import { Hub } from '../runtime/hub.js';
import { loadTransports } from '../runtime/transports.js';
import { readSettings, type Settings } from '../settings/table.js';

const TENDING_MS = 250;

/** A listener or a connection. */
export interface Resident {
  /** The thread is exiting. Gives what must be done first. */
  leave(normally: boolean): Operation | undefined;
}

/** What a thread's connections have in common, so that each holds little of its own. */
export class Commons {
  private static current: Commons | undefined = undefined;
  readonly hub: Hub = Hub.open();
  readonly convertors: ConvertorCache = new ConvertorCache();
  readonly buffers: BufferPool = new BufferPool();
  private readonly residents: Set<Resident> = new Set();
  private readonly tending: Timer = this.hub.timers.create(() => this.tend());

  private constructor(settings: Settings) {
    this.hub.servesConnections = true;
    this.hub.limitSpin(settings, () => 1);
    process.on('exit', (code) => this.atExit(code));
  }

  /** For `listen` and `connect`, with the settings as they are now. */
  static async enter(call: string): Promise<{ commons: Commons; settings: Settings }> {
    await loadTransports();
    const settings = readSettings(process.env);
    if (settings.recover) {
      const reason =
        'a replay could neither repeat what a peer outside the job sent, nor take back what it was sent';
      throw new HawserError('HAWSER_INVALID_STATE', `${call} is refused under --recover: ${reason}`);
    }
    return { commons: (Commons.current ??= new Commons(settings)), settings };
  }

  add(resident: Resident): void {
    this.residents.add(resident);
    if (!this.tending.pending) this.tending.start(TENDING_MS);
  }

  remove(resident: Resident): void {
    this.residents.delete(resident);
  }

  private tend(): void {
    this.convertors.clear();
    if (this.residents.size > 0) this.tending.start(TENDING_MS);
  }

  private atExit(code: number): void {
    this.hub.engine.block(allDone([...this.residents].map((resident) => resident.leave(code === 0))));
  }
}
