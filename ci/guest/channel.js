// The messages that pass between the host, each guest's agent and rsh: one JSON object a line.
// `to` names the machine that a message is for, and `id` the command that it is about.
import { createInterface } from 'node:readline';

export const AGENT_SOCKET = '/dev/soft-roce-agent';

export function post(stream, message) {
  stream.write(`${JSON.stringify(message)}\n`);
}

export function listen(stream, handle) {
  // A machine that is stopped in mid-line leaves half a message.
  createInterface({ input: stream })
    .on('line', (line) => line.endsWith('}') && handle(JSON.parse(line)))
    .on('error', () => {});
}

/** Sends what `stream` gives as messages of one type. The last has no data. */
export function forward(stream, type, send) {
  stream.on('data', (chunk) => send({ type, data: chunk.toString('base64') }));
  stream.on('end', () => send({ type }));
}

/** Undoes `forward`. */
export function deliver({ data }, stream) {
  if (!stream?.writable) return;
  if (data === undefined) stream.end();
  else stream.write(Buffer.from(data, 'base64'));
}
