// Communicators between processes that no launcher joined.
import { resolveHost } from '../../btl/net/resolve.js';
import type { Communicator } from '../api/communicator.js';
import { atCall, HawserError, messageOf } from '../base/errors.js';
import type { WaitOptions } from '../comm/checks.js';
import { checkConnect, checkListen } from './arguments.js';
import { Call } from './caller.js';
import { Commons } from './commons.js';
import { type Listener, Server } from './listener.js';

export type { Listener };

/** Where to listen, and for whom. */
export interface ListenOptions {
  /** What a caller must know: 16 bytes or more. It never travels. */
  secret: string | Uint8Array;
  /** A name or an address of this host. The default is loopback; `0.0.0.0` and `::` mean all. */
  host?: string;
  /** The default is any that is free. */
  port?: number;
}

/** Whom to call. Without `timeoutMs`, it waits as long as `--give-up` says. */
export interface ConnectOptions extends WaitOptions {
  /** The listener's. */
  secret: string | Uint8Array;
  /** A name or an address. */
  host: string;
  /** The listener's. */
  port: number;
}

/** Listens for calls of {@link connect}. Each connection is a communicator of two, in which this process is rank 0. */
export async function listen(options: ListenOptions): Promise<Listener> {
  const { secret, host, port } = checkListen(options);
  const { commons, settings } = await Commons.enter('listen');
  const [address] = await resolveHost(host).catch((cause) => {
    throw new HawserError('HAWSER_SYSTEM', `cannot listen on ${host}: ${messageOf(cause)}`, { cause });
  });
  return new Server(commons, settings, { address, port }, secret).listener;
}

/** Calls a process that listens. Gives a communicator of two, in which this process is rank 1. `free` closes it. */
export async function connect(options: ConnectOptions): Promise<Communicator> {
  const { signal, timeoutMs, ...to } = checkConnect(options);
  const { commons, settings } = await Commons.enter('connect');
  signal?.throwIfAborted();
  const { engine, timers } = commons.hub;
  const call = new Call(commons, settings, to);
  const limitMs = timeoutMs ?? settings.giveUp * 1000;
  const limit = timers.create(() =>
    call.expire(timeoutMs === undefined ? 'HAWSER_UNREACHABLE' : 'HAWSER_TIMEOUT', limitMs),
  );
  const abort = (): void => call.fail(signal!.reason);
  limit.start(limitMs);
  signal?.addEventListener('abort', abort);
  call.watch(engine.hold());
  call.watch(() => {
    limit.stop();
    signal?.removeEventListener('abort', abort);
  });
  resolveHost(to.host).then(
    (addresses) => call.start(addresses),
    (cause) => call.refuse('HAWSER_UNREACHABLE', messageOf(cause)),
  );
  await new Promise<void>((resolve) => call.whenDone(resolve));
  if (call.comm !== undefined) return call.comm;
  throw call.error === signal?.reason ? call.error : atCall(call.error);
}
