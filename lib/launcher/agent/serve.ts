import { delimiter, dirname } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { encodeFrame, FrameDecoder, type Frame } from '../../bootstrap/link-frames.js';
import type { Report, ToAgent } from '../messages.js';
import { encodeLines, EVERY_NODE, LineDecoder, NODE_VARIABLE } from '../remote/step-lines.js';
import { GREETING, HEARTBEAT_MS, version } from '../version.js';
import { Agent } from './agent.js';

/** Is the agent of a remote host, speaking to the launcher over the standard streams. */
export function serveLauncher(): void {
  // A login without a terminal often lacks the PATH that finds node.
  process.env.PATH = [process.env.PATH ?? '/usr/bin:/bin', dirname(process.execPath)].join(delimiter);
  const node = process.env[NODE_VARIABLE];
  delete process.env[NODE_VARIABLE];
  const write = (bytes: Buffer): boolean =>
    process.stdout.write(node === undefined ? bytes : encodeLines(node, bytes));
  const decoder = new FrameDecoder<ToAgent>();
  let agent: Agent | undefined;
  let launcherBusy = false;
  const throttle = (): void => {
    agent?.send({ type: 'throttle', paused: launcherBusy || process.stdout.writableNeedDrain });
  };
  const report: Report = (message, data) => {
    if (!write(encodeFrame(message, data))) throttle();
  };
  const passOn = (signal: 'SIGUSR1' | 'SIGTERM'): void => {
    if (node !== undefined || signal === 'SIGTERM') report({ type: 'signalled', signal });
    agent?.send({ type: 'signal', signal });
  };
  const receive = (message: ToAgent, data: Buffer): void => {
    if (message.type === 'setup') {
      agent = new Agent(message.setup, report, 'remote');
      if (message.setup.scheduled) process.on('SIGTERM', () => passOn('SIGTERM'));
    } else if (message.type === 'finish') void agent!.finish(message.endedWell).then(() => process.exit(0));
    else if (message.type !== 'throttle') agent!.send(message, data);
    else {
      launcherBusy = message.paused;
      throttle();
    }
  };

  const nextFrame = (): Frame<ToAgent> | undefined => {
    try {
      return decoder.next();
    } catch (error) {
      return quit(`something else reads or writes the agent's stdin (${messageOf(error)})`);
    }
  };

  process.on('SIGUSR1', () => passOn('SIGUSR1'));
  // With the launcher gone, exiting sets off the reaper.
  process.stdout.on('error', () => process.exit(1)).on('drain', throttle);
  process.stdin
    .on('error', () => process.exit(1))
    .on('end', () => {
      if (agent === undefined)
        quit("the agent's stdin is closed: neither --rsh nor a login script may redirect it");
      process.exit(1);
    });
  write(Buffer.from(`\n${GREETING}${version}\n`));
  setInterval(() => process.stdout.writableNeedDrain || report({ type: 'heartbeat' }), HEARTBEAT_MS);
  const take = (chunk: Buffer): void => {
    decoder.push(chunk);
    for (let frame; (frame = nextFrame());) receive(frame.message, frame.data);
  };
  process.stdin.on('data', node === undefined ? take : linesFor(node, take));
}

/** Picks one node's bytes out of a step's stdin. */
function linesFor(node: string, take: (chunk: Buffer) => void): (chunk: Buffer) => void {
  const lines = new LineDecoder({
    data: (to, bytes) => (to === node || to === EVERY_NODE) && take(bytes),
    end: (to) => to === node && process.exit(1),
    stray: () => quit("something else reads or writes the agent's stdin"),
  });
  return (chunk) => lines.push(chunk);
}

/** The launcher prints this with the host's name. */
function quit(reason: string): never {
  console.error(reason);
  process.exit(1);
}
