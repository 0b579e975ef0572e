// What ranks tell each other about their collectives, apart from the calls' own messages.
import type { ErrorCode } from '../base/errors.js';
import type { BoardKey } from '../board/boards.js';
import type { Stack } from '../comm/stack.js';
import { ANY_SOURCE, ANY_TAG, SendMode, VALUE_SIGNATURE } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import { decode, encode } from '../values/codec.js';
import { toMessage } from '../values/message.js';

const NOTE_CONTEXT = -3;
/** How many notes a connection's peer may make this rank hold, in any one place. */
export const MOST_NOTES = 1024;
/** On a connection, a note's text is cut to this, so that the note stays within MAX_NOTE_BYTES. */
const MAX_TEXT = 1500;
const MAX_NOTE_BYTES = 4096;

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

function isCallNote(note: CallNote): boolean {
  if (!Number.isInteger(note.context) || !Number.isInteger(note.tag)) return false;
  if (note.kind === 'failed')
    return typeof note.cause.code === 'string' && typeof note.cause.message === 'string';
  if (note.kind === 'finished' && note.account === undefined) return true;
  return (note.kind === 'waiting' || note.kind === 'finished') && typeof note.account!.text === 'string';
}

function shortened(note: Note): Note {
  if ('cause' in note)
    return { ...note, cause: { ...note.cause, message: note.cause.message.slice(0, MAX_TEXT) } };
  if (!('account' in note) || note.account === undefined) return note;
  return { ...note, account: { ...note.account, text: note.account.text.slice(0, MAX_TEXT) } };
}

/** Peers are ranks of the world. A note arrives behind all that its sender sent before. */
export class Notes {
  private unsent: number = 0;

  constructor(
    private readonly stack: Stack,
    private readonly heard: (peer: number, note: Note) => void,
  ) {
    stack.tap.listen(NOTE_CONTEXT, () => this.receiveAll());
  }

  send(peer: number, note: Note): void {
    const { pml, tap, connection } = this.stack;
    const message = toMessage(encode(connection === undefined ? note : shortened(note), Infinity));
    const request = pml.send(message, peer, NOTE_CONTEXT, 0, VALUE_SIGNATURE, SendMode.Standard, 0);
    if (request === undefined) return;
    tap.ration(++this.unsent, MOST_NOTES, 'questions, without reading the answers,');
    request.whenDone(() => this.unsent--);
  }

  private receiveAll(): void {
    const { pml, connection } = this.stack;
    for (let found; (found = pml.iprobe(ANY_SOURCE, NOTE_CONTEXT, ANY_TAG)) !== undefined;) {
      if (connection !== undefined && found.length > MAX_NOTE_BYTES) throw new Error('a note is too long');
      const request = pml.recv(undefined, found.peer, NOTE_CONTEXT, found.tag, VALUE_SIGNATURE);
      request.whenDone(() => this.received(request));
    }
  }

  private received({ error, peer, data }: Request): void {
    if (error !== undefined) return;
    const note = decode(data!.parts!) as Note;
    if (this.stack.connection !== undefined && !isCallNote(note as CallNote))
      throw new Error('a note is malformed');
    this.heard(peer, note);
  }
}
