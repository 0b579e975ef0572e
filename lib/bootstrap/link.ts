import { HawserError } from '../base/errors.js';
import { READABLE, WRITABLE, type Poller } from '../base/poller.js';
import { describeErrno, sockets, WOULD_BLOCK } from '../base/sockets.js';
import { encodeFrame, FrameDecoder, type Frame } from './link-frames.js';
import type { FromRank, ToRank } from './link-messages.js';

const RETRY_MS = 10;

type MessageOf<Type> = ToRank & { type: Type };

/** A rank's connection to its host's agent. It blocks, and so needs no event loop. */
export class Link {
  private readonly fd: number;
  private readonly decoder: FrameDecoder<ToRank> = new FrameDecoder();
  private readonly buffer: Buffer = Buffer.allocUnsafe(2 ** 16);
  private readonly handlers: Map<string, (message: never, data: Buffer) => void> = new Map();
  /** Read, but not yet handled. */
  private readonly waiting: Frame<ToRank>[] = [];
  private poller: Poller | undefined = undefined;

  constructor(socket: string) {
    // The agent's queue of connections is full only while it is busy starting ranks.
    while ((this.fd = sockets.connectUnix(socket)) === WOULD_BLOCK) sockets.waitFor(-1, 0, RETRY_MS);
    if (this.fd >= 0) return;
    const message =
      `cannot reach "hawser run" (${describeErrno(this.fd)}): ` +
      'its job has ended, or a wrapper has moved this rank to another network namespace';
    throw new HawserError('HAWSER_BOOTSTRAP', message);
  }

  on<Type extends ToRank['type']>(
    type: Type,
    handler: (message: MessageOf<Type>, data: Buffer) => void,
  ): void {
    this.handlers.set(type, handler);
  }

  /** Has the poller run the handlers. */
  watch(poller: Poller): void {
    this.poller = poller;
    poller.watch(this.fd, READABLE, () => this.dispatch());
  }

  unwatch(): void {
    this.poller?.unwatch(this.fd);
    this.poller = undefined;
  }

  close(): void {
    this.unwatch();
    sockets.close(this.fd);
  }

  send(message: FromRank, data?: Uint8Array): void {
    const frame = encodeFrame(message, data);
    for (let sent = 0; sent < frame.length;) {
      const count = sockets.write(this.fd, frame, sent, frame.length - sent);
      if (count === WOULD_BLOCK) sockets.waitFor(this.fd, WRITABLE, -1);
      else if (count < 0) endOrphan();
      else sent += count;
    }
  }

  /** Blocks for the answer, running no handlers. */
  ask<Type extends ToRank['type']>(message: FromRank, ...answers: Type[]): MessageOf<Type> {
    this.send(message);
    for (;;) {
      sockets.waitFor(this.fd, READABLE, -1);
      this.read();
      const index = this.waiting.findIndex((frame) => answers.includes(frame.message.type as Type));
      if (index < 0) continue;
      const [answer] = this.waiting.splice(index, 1);
      if (this.waiting.length > 0) this.send({ type: 'nudge' });
      return answer.message as MessageOf<Type>;
    }
  }

  private dispatch(): void {
    this.read();
    while (this.poller !== undefined && this.waiting.length > 0) {
      const { message, data } = this.waiting.shift()!;
      this.handlers.get(message.type)?.(message as never, data);
    }
  }

  private read(): void {
    const count = sockets.read(this.fd, this.buffer, 0, this.buffer.length);
    if (count === WOULD_BLOCK) return;
    if (count <= 0) endOrphan();
    this.decoder.push(Buffer.from(this.buffer.subarray(0, count)));
    for (let frame; (frame = this.decoder.next());) {
      if (frame.message.type !== 'nudge') this.waiting.push(frame);
    }
  }
}

/** The launcher is gone, or has replaced this process. Exit handlers would only wait for peers. */
function endOrphan(): void {
  process.kill(process.pid, 'SIGKILL');
}
