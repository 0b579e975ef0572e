import type { Convertor } from '../data/convertor.js';
import { DONE, failed, type Operation } from '../pml/operation.js';
import type { Grants } from './grants.js';
import { Verdict } from './lock-queue.js';
import type { Operands } from './operands.js';
import type { Part } from './part.js';
import type { Post } from './post.js';
import { Fetch, type Route } from './route.js';
import { both } from './tally.js';

/** To a part that this process maps. Each access is over when its call returns. */
export class DirectRoute implements Route {
  /** The memory outlives its rank, but an access then fails as it would on any other route. */
  private refused: boolean = false;

  constructor(
    private readonly post: Post,
    private readonly grants: Grants,
    private readonly operands: Operands,
    private readonly target: number,
    private readonly part: Part,
  ) {}

  put(data: Convertor, offset: number): void {
    if (this.part.left) this.refused = true;
    else this.part.write(data, offset);
  }

  get(into: Convertor, offset: number): void {
    if (this.part.left) this.refused = true;
    else this.part.read(into, offset);
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    if (this.part.left) this.refused = true;
    else this.part.accumulate(data, offset, op);
  }

  fetch(offset: number, op: number): Fetch {
    const { part, operands } = this;
    const fetch = new Fetch();
    if (part.left) fetch.complete(this.post.left(this.target));
    else {
      part.fetch(operands.address, offset, op, operands.resultAddress);
      fetch.value = operands.result();
      fetch.done = true;
    }
    return fetch;
  }

  flush(): Operation {
    if (!this.refused) return DONE;
    this.refused = false;
    return failed(this.post.left(this.target));
  }

  lock(exclusive: boolean): Operation {
    const { grants, target, part } = this;
    const verdict = part.lock.add(this.post.member.rank, exclusive);
    if (verdict === Verdict.Granted) return DONE;
    return verdict === Verdict.Broken
      ? failed(grants.broken(target, part.lock.brokenBy))
      : grants.wait(target);
  }

  unlock(): Operation {
    return both(this.flush(), this.grants.release(this.target, this.part.lock, this.post.member.rank));
  }

  close(): void {}
}
