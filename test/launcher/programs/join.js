// Joins a job through the bootstrap alone, so that a launcher test does not depend on the layers above.
import { createPoller } from '../../../dist/lib/base/epoll.js';
import { connectBootstrap } from '../../../dist/lib/bootstrap/index.js';

export function join() {
  const poller = createPoller();
  const bootstrap = connectBootstrap(poller);
  const news = [];
  const until = (done) => {
    while (!done()) poller.wait(Infinity);
  };
  const call = (method) => {
    let result;
    bootstrap[method]((error) => (result = { error }));
    until(() => result);
    if (result.error) throw result.error;
  };
  bootstrap.publish(`card ${bootstrap.rank}.${bootstrap.incarnation}`);
  call('fence');
  bootstrap.listen({
    peerLeft: (rank) => news.push(`left ${rank}`),
    peerLeaving: (rank) => news.push(`leaving ${rank}`),
    peerRestarted: (rank) => news.push(`restarted ${rank} with ${bootstrap.lookup(rank)}`),
  });
  const { rank, size, incarnation, recovery } = bootstrap;
  const [fence, leave] = [() => call('fence'), () => call('leave')];
  return { bootstrap, rank, size, incarnation, recovery, news, until, fence, leave };
}

export function die() {
  process.kill(process.pid, 'SIGKILL');
}

export function blockForever() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}
