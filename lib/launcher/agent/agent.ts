import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { encodeFrame, NO_DATA } from '../../bootstrap/link-frames.js';
import type { RecoveryPaths } from '../../bootstrap/link-messages.js';
import type { AgentSetup, RankSpec, Report, ToAgent } from '../messages.js';
import { explainLimit } from './limits.js';
import { LinkServer } from './link-server.js';
import { RankProcess, type Greeting } from './rank-process.js';
import { Reaper } from './reaper.js';
import { obstacleTo } from './spawn-rank.js';

/** Runs one host's ranks as the launcher directs. It decides nothing about the job. */
export class Agent {
  readonly reaper: Reaper;
  readonly folders: RecoveryPaths | undefined = undefined;
  private readonly links: LinkServer;
  private readonly ranks: Map<number, RankProcess> = new Map();
  private paused: boolean = false;
  private stopRequested: boolean = false;

  constructor(
    private readonly setup: AgentSetup,
    private readonly report: Report,
    place: 'launcher' | 'remote',
  ) {
    this.links = new LinkServer((error) =>
      this.fail(`ranks cannot connect: ${explainLimit(error.message)}`, 1),
    );
    const suffix = this.links.name.split('-')[1].slice(0, 8);
    const scratchDirectory = resolve(tmpdir(), `hawser-${setup.jobId}-${suffix}`);
    const { checkpointDirectory = scratchDirectory } = setup;
    if (setup.recover) this.folders = { scratchDirectory, checkpointDirectory };
    const mark =
      place === 'remote' && setup.recover ? join(checkpointDirectory, `.host-${suffix}`) : undefined;
    // The reaper comes first, so that there is no moment at which a kill would leave a folder.
    this.reaper = new Reaper({ linkName: this.links.name, ...this.folders, mark });
    if (!setup.recover) return;
    try {
      mkdirSync(scratchDirectory, { mode: 0o700 });
      mkdirSync(checkpointDirectory, { mode: 0o700, recursive: true });
      writeFileSync(mark ?? join(checkpointDirectory, '.host-launcher'), '', { mode: 0o600 });
    } catch (error) {
      this.fail(`cannot make the job's folder: ${messageOf(error)}`, 1);
    }
  }

  send(message: ToAgent, data: Buffer = NO_DATA): void {
    switch (message.type) {
      case 'start':
        return this.start(message.spec);
      case 'tell': {
        const frame = encodeFrame(message.message, data);
        for (const [first, last] of message.ranks) {
          if (first === last) this.ranks.get(first)?.tell(frame);
          else
            for (const [rank, process] of this.ranks) if (rank >= first && rank <= last) process.tell(frame);
        }
        return;
      }
      case 'signal':
        this.stopRequested ||= message.signal === 'SIGUSR1' || message.signal === 'SIGTERM';
        return this.ranks.forEach((rank) => rank.signal(message.signal));
      case 'throttle':
        this.paused = message.paused;
        return this.ranks.forEach((rank) => rank.throttle(message.paused));
      case 'input': {
        const rank = this.ranks.get(0);
        if (rank?.spec.incarnation !== message.incarnation) return;
        return rank.input?.write(data, () => this.report({ type: 'inputTaken' }));
      }
    }
  }

  finish(endedWell: boolean): Promise<void> {
    this.links.close();
    return this.reaper.finish(endedWell);
  }

  private start(spec: RankSpec): void {
    const obstacle = obstacleTo(spec);
    if (obstacle !== undefined) return this.fail(...obstacle, spec.rank);
    const { rank, incarnation, eventFiles } = spec;
    const recovery = this.folders && { ...this.folders, eventFiles };
    const welcome: Greeting = { type: 'welcome', rank, size: this.setup.size, incarnation, recovery };
    const report: Report = (message, data) => {
      if (message.type === 'exited') this.ranks.delete(rank);
      this.report(message, data);
    };
    try {
      const { links, reaper } = this;
      const started = new RankProcess(spec, welcome, {
        links,
        reaper,
        report,
        stopRequested: () => this.stopRequested,
      });
      this.ranks.set(rank, started);
      if (this.paused) started.throttle(true);
    } catch (error) {
      this.fail(`cannot start rank ${rank}: ${explainLimit(messageOf(error))}`, 126, rank);
    }
  }

  /** Reports later, since the launcher may be the caller. */
  private fail(reason: string, status: number, unstartedRank?: number): void {
    process.nextTick(() => {
      this.report({ type: 'failed', reason, status });
      if (unstartedRank === undefined) return;
      this.report({ type: 'exited', rank: unstartedRank, exit: { code: status, signal: null } });
    });
  }
}
