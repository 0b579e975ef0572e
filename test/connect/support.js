import { once } from 'node:events';
import { connect as dial, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { connect, listen } from 'hawser';
import { start } from '../support/run.js';

export { numbers, same } from './arrays.js';

export const secret = 'a secret of the tests';
export const host = '127.0.0.1';

/** Settings are read as `listen` or `connect` begins. */
export async function withSettings(env, call) {
  Object.assign(process.env, env);
  try {
    return await call();
  } finally {
    for (const name of Object.keys(env)) delete process.env[name];
  }
}

export async function accept(listener) {
  return (await listener[Symbol.asyncIterator]().next()).value;
}

export async function open(t, env = {}, options = {}) {
  const listener = await withSettings(env, () => listen({ secret, ...options }));
  t.teardown(() => listener.close());
  return listener;
}

/** A short --give-up would otherwise limit the call too. */
export function call(port, env = {}, options = {}) {
  return withSettings(env, () => connect({ secret, host, port, timeoutMs: 60_000, ...options }));
}

/** Both ends of a connection, in this process. */
export async function pair(t, env = {}, callerEnv = env) {
  const listener = await open(t, env);
  const caller = await call(listener.port, callerEnv);
  const served = await accept(listener);
  t.teardown(() => [served, caller].forEach((end) => end.free()));
  return [served, caller];
}

export function programPath(name) {
  return fileURLToPath(new URL(`programs/${name}.js`, import.meta.url));
}

/** Runs one of programs/. `line` gives its next line of output, and `report` asks for one. */
export function launch(t, name, args, env, on = { start }) {
  const started = on.start(process.execPath, ['--expose-gc', programPath(name), ...args.map(String)], {
    env: { ...env, SECRET: secret },
    input: null,
  });
  const lines = createInterface(started.child.stdout)[Symbol.asyncIterator]();
  t.teardown(() => started.child.kill('SIGKILL'));
  const line = async () => (await lines.next()).value;
  const report = async () => {
    started.child.stdin.write('\n');
    return JSON.parse(await line());
  };
  return { ...started, line, report };
}

/** Stands before a port, so that a test can break the connections through it. */
export async function proxy(t, port) {
  const sockets = new Set();
  const front = {
    accepted: 0,
    /** While set, it takes connections and passes nothing on. */
    mute: false,
    cut(how = 'resetAndDestroy') {
      for (const socket of sockets) socket[socket.connecting ? 'destroy' : how]();
    },
    close() {
      server.close();
      front.cut();
    },
  };
  const server = createServer({ noDelay: true }, (near) => {
    front.accepted++;
    const ends = front.mute ? [near] : [near, dial({ port, host, noDelay: true })];
    for (const socket of ends) {
      sockets.add(socket);
      socket
        .on('error', () => ends.forEach((end) => end.destroy()))
        .on('close', () => sockets.delete(socket));
    }
    if (!front.mute) near.pipe(ends[1]).pipe(near);
  });
  await once(server.listen(0, host), 'listening');
  t.teardown(() => front.close());
  return Object.assign(front, { port: server.address().port });
}
