import { Random } from '../../../dist/btl/faults/random.js';

const ENDINGS = ['fence', 'flush', 'flush of all', 'unlock', 'shared unlock'];

/** The ranks of a communicator, each of which accesses the next. All run every case, in step. */
export class Ring {
  #windows = [];
  #epochs = 0;
  #forms;

  constructor(comm) {
    const { rank, size } = comm;
    Object.assign(this, { comm, rank, size });
    this.next = (rank + 1) % size;
    this.previous = (rank + size - 1) % size;
    this.ranks = Array.from({ length: size }, (_, each) => each);
    /** How far round the ring a case reaches: to the next rank, and to its own. */
    this.steps = size > 1 ? [1, 0] : [0];
    this.#forms = new Random('forms', rank);
  }

  /** The rank that this one accesses at that step, and the one that accesses it. */
  peers(step) {
    const { rank, size } = this;
    return { target: (rank + step) % size, origin: (rank + size - step) % size };
  }

  /** Makes a call in either form. Ranks choose apart, so the forms also meet in collectives. */
  async call(object, name, ...args) {
    return object[this.#forms.pick([name, `${name}Sync`])](...args);
  }

  /** A window that lasts until the end of the case. */
  async window(...args) {
    const window = await this.call(this.comm, 'window', ...args);
    this.#windows.push(window);
    return window;
  }

  async freeAll() {
    for (const window of this.#windows.splice(0)) await this.call(window, 'free');
  }

  meet() {
    return this.comm.barrier();
  }

  /**
   * Runs `accesses` once every rank is ready, and completes them in a different way each time. `completed` runs straight
   * after that, and the epoch ends when every rank's accesses are complete.
   */
  async epoch(window, target, accesses, completed = () => {}) {
    const ending = ENDINGS[this.#epochs++ % ENDINGS.length];
    const locks = ending.endsWith('unlock');
    await (ending === 'fence' ? this.call(window, 'fence') : this.meet());
    if (locks) await this.call(window, 'lock', target, ...(ending === 'unlock' ? [] : [{ shared: true }]));
    await accesses();
    if (ending === 'fence') await this.call(window, 'fence');
    else if (ending === 'flush of all') await this.call(window, 'flush');
    else await this.call(window, locks ? 'unlock' : 'flush', target);
    completed();
    if (ending !== 'fence') await this.meet();
  }
}
