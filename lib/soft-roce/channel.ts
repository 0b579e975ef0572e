// The messages that pass between the host, each guest's agent and rsh: one JSON object a line.
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

export const AGENT_SOCKET = '/dev/soft-roce-agent';

export interface Start {
  readonly type: 'start';
  /** The machine that the output and the status go to. */
  readonly from: string;
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

/** The last of a stream has no data. */
export interface Chunk {
  readonly type: 'stdin' | 'stdout' | 'stderr';
  readonly data?: string;
}

export type Body =
  | Start
  | Chunk
  | { readonly type: 'kill'; readonly signal: NodeJS.Signals }
  | { readonly type: 'exit'; readonly status: number }
  | { readonly type: 'ready' };

/** `to` names the machine that a message is for, and `id` the command that it is about. */
export type Message = Body & { readonly to: string; readonly id: string };

export function post(stream: { write(text: string): unknown }, message: Message): void {
  stream.write(`${JSON.stringify(message)}\n`);
}

export function listen(stream: Readable, handle: (message: Message) => void): void {
  // A machine that is stopped in mid-line leaves half a message.
  createInterface({ input: stream })
    .on('line', (line) => line.endsWith('}') && handle(JSON.parse(line)))
    .on('error', () => {});
}

/** Sends what `stream` gives as messages of one type. */
export function forward(stream: Readable, type: Chunk['type'], send: (chunk: Chunk) => void): void {
  stream.on('data', (chunk: Buffer) => send({ type, data: chunk.toString('base64') }));
  stream.on('end', () => send({ type }));
}

/** Undoes `forward`. */
export function deliver({ data }: Chunk, stream: Writable | undefined): void {
  if (!stream?.writable) return;
  if (data === undefined) stream.end();
  else stream.write(Buffer.from(data, 'base64'));
}
