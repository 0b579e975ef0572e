// What origins ask of targets to set up RDMA and to take it down. Each message is JSON.
import type { Stack } from '../../comm/stack.js';
import { convertorOf } from '../../data/convertor.js';
import { BUFFER_SIGNATURE, SendMode } from '../../pml/pml.js';
import type { Request } from '../../pml/request.js';

const CONTEXT = -4;
/** An answer's tag is its question's stamp. */
const QUESTION_TAG = 0;
const MOST_TAG = 2 ** 30;
const MOST_BYTES = 1024;

/** `path` is a place in the list that both ends have. An origin has one link for atomics, and one for the rest. */
export type Question =
  | { readonly ask: 'connect'; readonly atomic: boolean; readonly path: number; readonly address: string }
  | { readonly ask: 'close'; readonly atomic: boolean }
  | { readonly ask: 'key'; readonly part: number; readonly path: number }
  | { readonly ask: 'ping' };

/** What was asked for, or why it cannot be had. `gone` says that the target did not answer, and never will. */
export type Answer =
  | { readonly value: string; readonly failure?: undefined; readonly gone?: undefined }
  | { readonly failure: string; readonly gone?: Error };

/** The question comes from the wire, so none of its fields can be trusted. */
export type Serve = (origin: number, question: Question, reply: (answer: Answer) => void) => void;

/** Ranks are the world's. */
export class Questions {
  private lastTag: number = 0;

  constructor(
    private readonly stack: Stack,
    private readonly serve: Serve,
  ) {
    stack.pml.openContext(CONTEXT, "windows' RDMA", undefined);
    stack.tap.onUnexpected(CONTEXT, (origin) => this.hear(origin));
  }

  /** The answer waits for the target's progress. `done` may run inside this call. */
  ask(target: number, question: Question, done: (answer: Answer) => void): void {
    const tag = (this.lastTag = (this.lastTag % MOST_TAG) + 1);
    this.send(question, target, QUESTION_TAG, tag);
    this.receive(target, tag, ({ value, failure }, { error }) => {
      if (error !== undefined) done({ failure: error.message, gone: error });
      else if (typeof value === 'string') done({ value });
      else done({ failure: typeof failure === 'string' ? failure : 'its answer made no sense' });
    });
  }

  private hear(origin: number): void {
    if (this.stack.pml.iprobe(origin, CONTEXT, QUESTION_TAG) === undefined) return;
    this.receive(origin, QUESTION_TAG, (question, { error, stamp }) => {
      if (error === undefined && stamp > QUESTION_TAG)
        this.serve(origin, question as Question, (answer) => this.send(answer, origin, stamp, 0));
    });
  }

  private send(message: Question | Answer, peer: number, tag: number, stamp: number): void {
    const data = convertorOf(new TextEncoder().encode(JSON.stringify(message)));
    this.stack.pml.send(data, peer, CONTEXT, tag, BUFFER_SIGNATURE, SendMode.Standard, stamp);
  }

  private receive(
    peer: number,
    tag: number,
    done: (message: Record<string, unknown>, request: Request) => void,
  ): void {
    const bytes = new Uint8Array(MOST_BYTES);
    const request = this.stack.pml.recv(convertorOf(bytes), peer, CONTEXT, tag, BUFFER_SIGNATURE);
    request.whenDone(() =>
      done(request.error ? {} : this.decode(bytes.subarray(0, request.length)), request),
    );
  }

  private decode(bytes: Uint8Array): Record<string, unknown> {
    try {
      return { ...JSON.parse(new TextDecoder().decode(bytes)) };
    } catch {
      this.stack.counters.malformed++;
      return {};
    }
  }
}
