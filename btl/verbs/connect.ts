import { type Poller, READABLE } from '../../lib/base/poller.js';
import { describeErrno } from '../../lib/base/sockets.js';
import { type ConnectionHandle, native } from './native.js';

/**
 * Joins a connection to the peer's, in the background. Gives a function that stops the wait, or why it cannot begin.
 * @param endpoint In base64.
 * @param done Gets the path's MTU, or why there is no path.
 */
export function connect(
  poller: Poller,
  handle: ConnectionHandle,
  endpoint: string,
  done: (outcome: number | string) => void,
): (() => void) | string {
  const fd = native.connect(handle, Buffer.from(endpoint, 'base64'));
  if (fd < 0) return `the queue pair does not connect (${describeErrno(fd)})`;
  poller.watch(fd, READABLE, () => {
    poller.unwatch(fd);
    const result = native.connected(handle);
    done(result < 0 ? `the adapter finds no path to the peer (${describeErrno(result)})` : result);
  });
  return () => poller.unwatch(fd);
}
