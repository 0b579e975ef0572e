import type { Message, MessageHolder } from '../match/message.js';
import type { Request } from '../request.js';

/** The messages that a peer's death has left unfinished. Each keeps its place, and its receive, until it comes again. */
export class Orphans implements MessageHolder {
  private readonly all: Map<string, { message: Message; request: Request | undefined }> = new Map();
  private loss: Error | undefined = undefined;

  get size(): number {
    return this.all.size;
  }

  add(message: Message, request: Request | undefined): void {
    message.holder = this;
    this.all.set(keyOf(message), { message, request });
  }

  fill(message: Message, request: Request): void {
    if (this.loss === undefined) this.add(message, request);
    else request.complete(this.loss);
  }

  discard(message: Message): void {
    this.all.delete(keyOf(message));
  }

  awaits(repeat: Message): boolean {
    return this.all.has(keyOf(repeat));
  }

  revive(repeat: Message): void {
    const { message, request } = this.all.get(keyOf(repeat))!;
    this.discard(message);
    const { nodes, previous, next } = message;
    Object.assign(message, repeat, { nodes, previous, next });
    if (request === undefined) return;
    // A value can serialise to other lengths the second time.
    if (request.data?.parts !== undefined) request.data = undefined;
    request.adopt(message);
    message.holder.fill(message, request);
  }

  receives(): Request[] {
    return [...this.all.values()].flatMap(({ request }) => request ?? []);
  }

  /** They will not come again. */
  fail(error: Error): void {
    const receives = this.receives();
    this.loss = error;
    this.all.clear();
    for (const request of receives) request.complete(error);
  }
}

function keyOf({ context, ordinal }: Message): string {
  return `${context} ${ordinal}`;
}
