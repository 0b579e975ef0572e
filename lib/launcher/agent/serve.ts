import { delimiter, dirname } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { encodeFrame, FrameDecoder, type Frame } from '../../bootstrap/link-frames.js';
import type { Report, ToAgent } from '../messages.js';
import { GREETING, HEARTBEAT_MS, version } from '../version.js';
import { Agent } from './agent.js';

/** Is the agent of a remote host, speaking to the launcher over the standard streams. */
export function serveLauncher(): void {
  // A login without a terminal often lacks the PATH that finds node.
  process.env.PATH = [process.env.PATH ?? '/usr/bin:/bin', dirname(process.execPath)].join(delimiter);
  const decoder = new FrameDecoder<ToAgent>();
  let agent: Agent | undefined;
  let launcherBusy = false;
  const throttle = (): void => {
    agent?.send({ type: 'throttle', paused: launcherBusy || process.stdout.writableNeedDrain });
  };
  const report: Report = (message, data) => {
    if (!process.stdout.write(encodeFrame(message, data))) throttle();
  };
  const receive = (message: ToAgent, data: Buffer): void => {
    if (message.type === 'setup') agent = new Agent(message.setup, report, 'remote');
    else if (message.type === 'finish') void agent!.finish(message.endedWell).then(() => process.exit(0));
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

  process.on('SIGUSR1', (signal) => agent?.send({ type: 'signal', signal }));
  // With the launcher gone, exiting sets off the reaper.
  process.stdout.on('error', () => process.exit(1)).on('drain', throttle);
  process.stdin
    .on('error', () => process.exit(1))
    .on('end', () => {
      if (agent === undefined)
        quit("the agent's stdin is closed: neither --rsh nor a login script may redirect it");
      process.exit(1);
    });
  process.stdout.write(`\n${GREETING}${version}\n`);
  setInterval(() => process.stdout.writableNeedDrain || report({ type: 'heartbeat' }), HEARTBEAT_MS);
  process.stdin.on('data', (chunk: Buffer) => {
    decoder.push(chunk);
    for (let frame; (frame = nextFrame());) receive(frame.message, frame.data);
  });
}

/** The launcher prints this with the host's name. */
function quit(reason: string): never {
  console.error(reason);
  process.exit(1);
}
