// What ranks tell each other about their collectives, apart from the calls' own messages.
import type { ErrorCode } from '../base/errors.js';
import type { BoardKey } from '../board/boards.js';
import type { Stack } from '../comm/stack.js';
import { ANY_SOURCE, ANY_TAG, SendMode, VALUE_SIGNATURE } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import { decode, encode } from '../values/codec.js';
import { toMessage } from '../values/message.js';

const NOTE_CONTEXT = -3;

/** What a rank called. */
export interface Account {
  readonly signature: number;
  readonly text: string;
}

/** Why a call failed, as the other ranks report it. */
export interface Cause {
  readonly code: ErrorCode;
  readonly message: string;
}

export type CallNote = { readonly context: number; readonly tag: number } & (
  | { readonly kind: 'waiting'; readonly account: Account }
  | { readonly kind: 'finished'; readonly account: Account | undefined }
  | { readonly kind: 'failed'; readonly cause: Cause }
);

export type BoardNote = { readonly context: number } & (
  | { readonly kind: 'offer'; readonly key: BoardKey | undefined }
  | { readonly kind: 'vote' | 'verdict'; readonly yes: boolean }
);

export type Note = CallNote | BoardNote;

/** Peers are ranks of the world. A note arrives behind all that its sender sent before. */
export class Notes {
  constructor(
    private readonly stack: Stack,
    private readonly heard: (peer: number, note: Note) => void,
  ) {
    stack.tap.listen(NOTE_CONTEXT, () => this.receiveAll());
  }

  send(peer: number, note: Note): void {
    const message = toMessage(encode(note, Infinity));
    this.stack.pml.send(message, peer, NOTE_CONTEXT, 0, VALUE_SIGNATURE, SendMode.Standard, 0);
  }

  private receiveAll(): void {
    const { pml } = this.stack;
    for (let found; (found = pml.iprobe(ANY_SOURCE, NOTE_CONTEXT, ANY_TAG)) !== undefined;) {
      const request = pml.recv(undefined, found.peer, NOTE_CONTEXT, found.tag, VALUE_SIGNATURE);
      request.whenDone(() => this.received(request));
    }
  }

  private received({ error, peer, data }: Request): void {
    if (error === undefined) this.heard(peer, decode(data!.parts!) as Note);
  }
}
