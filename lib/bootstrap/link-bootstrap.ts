import { HawserError } from '../base/errors.js';
import type { Poller } from '../base/poller.js';
import { underTestRunner } from '../base/test-runner.js';
import type { Bootstrap, DiagnosticsLink, JobListener, RecoveryLink, StopLink } from './bootstrap.js';
import { Link } from './link.js';
import type { Welcome } from './link-messages.js';
import { LinkRecovery } from './link-recovery.js';

/** Under a test runner, this tells the rank's own children and Workers from other test files. */
const JOINED_VARIABLE = '_HAWSER_JOINED';

/** Claims the rank that `address` stands for. Undefined if a running process, such as a parent, is that rank. */
export function connectLink(poller: Poller, address: string): Bootstrap | undefined {
  const [socket, token] = address.split(':');
  const link = new Link(socket);
  const answer = link.ask({ type: 'hello', token, pid: process.pid }, 'welcome', 'refused');
  if (answer.type === 'welcome') {
    if (underTestRunner()) process.env[JOINED_VARIABLE] = address;
    return new LinkBootstrap(link, poller, answer);
  }
  link.close();
  // A runner gives each test file a process. A later one would pass its tests alone, as a job of one.
  if (underTestRunner() && process.env[JOINED_VARIABLE] !== address) {
    const cure = 'run the tests without "hawser run", and start each job with runRanks from "hawser/testing"';
    throw new HawserError('HAWSER_BOOTSTRAP', `another test file has joined as rank ${answer.rank}: ${cure}`);
  }
  if (answer.inUse) return undefined;
  const message = `rank ${answer.rank} has already joined this job and ended: start each program with its own "hawser run", or in a test with runRanks from "hawser/testing"`;
  throw new HawserError('HAWSER_BOOTSTRAP', message);
}

class LinkBootstrap implements Bootstrap {
  readonly name: string = 'hawser';
  readonly rank: number;
  readonly size: number;
  readonly incarnation: number;
  readonly diagnostics: DiagnosticsLink;
  readonly stop: StopLink;
  readonly recovery: RecoveryLink | undefined;
  private card: string = '';
  private job: { cards: string[]; secret: string; hostMap: number[] } = {
    cards: [],
    secret: '',
    hostMap: [],
  };
  private listener: JobListener | undefined = undefined;
  private readonly earlyNews: ((listener: JobListener) => void)[] = [];

  constructor(
    private readonly link: Link,
    poller: Poller,
    welcome: Welcome,
  ) {
    this.rank = welcome.rank;
    this.size = welcome.size;
    this.incarnation = welcome.incarnation;
    this.recovery = welcome.recovery && new LinkRecovery(link, welcome.rank, welcome.recovery);
    this.diagnostics = {
      send: (message) => link.send({ type: 'diagnostics', message }),
      onReportRequest: (handler) => link.on('report', () => handler()),
    };
    const reportExit = (): void =>
      void process.prependListener('exit', (code) => code || link.send({ type: 'exiting' }));
    this.stop = {
      requested: welcome.stopRequested,
      asking: () => link.send({ type: 'asking' }),
      stopping: () => {
        link.send({ type: 'stopping' });
        // The signal may have ended a wrapper, which would have passed on the status.
        if (!this.recovery) reportExit();
      },
    };
    link.on('job', (job) => (this.job = job));
    link.on('peerLeft', ({ rank }) => this.tell((listener) => listener.peerLeft(rank)));
    link.on('peerLeaving', ({ rank }) => this.tell((listener) => listener.peerLeaving?.(rank)));
    link.on('peerRestarting', ({ rank }) => this.tell((listener) => listener.peerRestarting?.(rank)));
    link.on('peerRestarted', ({ rank, card }) => {
      this.job.cards[rank] = card;
      this.tell((listener) => listener.peerRestarted(rank));
    });
    link.watch(poller);
    if (this.recovery) reportExit();
  }

  publish(card: string): void {
    this.card = card;
  }

  fence(done: (error?: Error) => void): void {
    this.link.on('fenced', ({ error }) => {
      done(error === undefined ? undefined : new HawserError('HAWSER_BOOTSTRAP', error));
    });
    this.link.send({ type: 'fence', card: this.card });
  }

  lookup(rank: number): string {
    return this.job.cards[rank];
  }

  secret(): Uint8Array {
    return Buffer.from(this.job.secret, 'hex');
  }

  hostMap(): readonly number[] {
    return this.job.hostMap;
  }

  listen(listener: JobListener): void {
    this.listener = listener;
    for (const news of this.earlyNews.splice(0)) news(listener);
  }

  leave(done: () => void): void {
    this.link.send({ type: 'leave' });
    if (this.recovery) this.link.on('released', () => done());
    else done();
  }

  warn(line: string): void {
    this.link.send({ type: 'warn', line });
  }

  abort(code: number): void {
    this.link.send({ type: 'abort', code });
  }

  /** The descriptor stays open, which tells the agent that the rank's process still lives. */
  close(): void {
    this.link.unwatch();
  }

  private tell(news: (listener: JobListener) => void): void {
    if (this.listener) news(this.listener);
    else this.earlyNews.push(news);
  }
}
