// The thread that does a launcher's work for one rank. It hears of a death, and in rank 0 answers the other ranks,
// however long the program computes.
import { writeSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { constants } from 'node:os';
import { workerData } from 'node:worker_threads';
import type { ListenerHost } from '../../../btl/net/listener.js';
import { resolveHost } from '../../../btl/net/resolve.js';
import { createPoller } from '../../base/epoll.js';
import { messageOf } from '../../base/errors.js';
import { type Timer, Timers } from '../../base/timers.js';
import { FAILURE_GRACE_MS } from '../bootstrap.js';
import { launchNative } from '../link-native.js';
import { Member } from './member.js';
import type { News, Order, WatchData } from './orders.js';
import { Root } from './root.js';

/** Timers that the event loop runs, as this thread has no progress engine. */
class LoopTimers extends Timers {
  private alarm: NodeJS.Timeout | undefined = undefined;

  override add(timer: Timer): void {
    super.add(timer);
    this.setAlarm();
  }

  private setAlarm(): void {
    clearTimeout(this.alarm);
    if (this.nextDeadline === Infinity) return;
    const delayMs = Math.min(Math.max(this.nextDeadline - this.now(), 0), 2 ** 31 - 1);
    this.alarm = setTimeout(() => {
      this.run(this.now());
      this.setAlarm();
    }, delayMs).unref();
  }
}

const { place, patience, entries, port, doorbell } = workerData as WatchData;
const poller = createPoller();
const host: ListenerHost = { poller, timers: new LoopTimers(() => performance.now()), warn };
let state: 'joining' | 'running' | 'aborting' = 'joining';
let root: Root | undefined;
let listenFailure: string | undefined;

// A Worker's console waits for the main thread.
function warn(message: string): void {
  try {
    writeSync(2, `hawser: rank ${place.rank}: ${message}\n`);
  } catch {
    // A closed stderr must not keep the rank alive.
  }
}

function tell(news: News): void {
  port.postMessage(news);
  writeSync(doorbell, '!');
}

function finish(news: News): void {
  const end = (): void => {
    poller.close();
    tell(news);
    port.close();
  };
  if (root === undefined) end();
  else root.close(end);
}

/** As `hawser run` would. A container's first process cannot be killed from within, so the last resort is to exit. */
function endProcess(reason: string): void {
  warn(`the job has failed: ${reason}`);
  process.kill(process.pid, 'SIGTERM');
  setTimeout(() => launchNative.exitAtOnce(128 + constants.signals.SIGTERM), FAILURE_GRACE_MS);
}

/** Rank 0 dials the root as the others do, so a second rank 0 meets the first and is told. */
async function resolve(): Promise<string[]> {
  if (listenFailure !== undefined) member.fail(listenFailure);
  const found = await resolveHost(place.host);
  if (place.rank === 0 && root === undefined && listenFailure === undefined) {
    // The name may stand for another address on other hosts, or for a service in front of this one.
    const everywhere = found.some(isIPv6) ? '::' : '0.0.0.0';
    try {
      root = new Root(host, place.loopback ? found[0] : everywhere, place, patience);
    } catch (error) {
      listenFailure = messageOf(error);
    }
  }
  return found;
}

const member: Member = new Member(host, place, patience, entries, {
  resolve,
  formed(all) {
    state = 'running';
    tell({ type: 'formed', entries: all });
  },
  released: () => finish({ type: 'released' }),
  failed(reason) {
    if (state === 'running') return endProcess(reason);
    const both = listenFailure !== undefined && listenFailure !== reason;
    finish({ type: 'failed', reason: both ? `${listenFailure}; ${reason}` : reason });
  },
});

poller.attach(() => poller.wait(0));
port.on('message', (order: Order) => {
  if (order.type === 'leave') return member.leave();
  state = 'aborting';
  member.abort(order.code);
});
