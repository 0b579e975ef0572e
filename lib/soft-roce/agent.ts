// Runs in a guest: starts commands for the host and the other guest, and carries rsh's messages.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createReadStream, openSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { constants } from 'node:os';
import {
  AGENT_SOCKET,
  type Body,
  deliver,
  forward,
  listen,
  type Message,
  post,
  type Start,
} from './channel.js';

const portName = readdirSync('/sys/class/virtio-ports')[0];
const port = openSync(`/dev/${portName}`, 'r+');
const host = { write: (text: string): void => writeFileSync(port, text) };
const children = new Map<string, ChildProcessWithoutNullStreams>();
const clients = new Map<string, Socket>();

function start({ id, from, argv, cwd, env }: Message & Start): void {
  const reply = (message: Body): void => post(host, { ...message, id, to: from });
  // The shell gives the usual message and status for a command that is missing.
  const child = spawn('/bin/sh', ['-c', 'cd "$1" && shift && exec "$@"', 'soft-roce', cwd, ...argv], { env });
  children.set(id, child);
  child.stdin.on('error', () => {});
  forward(child.stdout, 'stdout', reply);
  forward(child.stderr, 'stderr', reply);
  child.on('close', (status, signal) => {
    children.delete(id);
    reply({ type: 'exit', status: status ?? 128 + constants.signals[signal!] });
  });
}

listen(createReadStream('', { fd: port }), (message) => {
  const child = children.get(message.id);
  if (message.type === 'start') start(message);
  else if (message.type === 'stdin') deliver(message, child?.stdin);
  else if (message.type === 'kill') child?.kill(message.signal);
  else if (clients.has(message.id)) post(clients.get(message.id)!, message);
});

createServer((client) => {
  listen(client, (message) => {
    if (message.type === 'start') {
      clients.set(message.id, client);
      // As with ssh, the remote command learns of its caller's death from the end of its input.
      client.on('close', () => {
        clients.delete(message.id);
        post(host, { type: 'stdin', id: message.id, to: message.to });
      });
    }
    post(host, message);
  });
}).listen(AGENT_SOCKET, () => post(host, { type: 'ready', to: 'host', id: '' }));
