// The program of each rank that runRanks starts.
import { buffer } from 'node:stream/consumers';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { HawserError } from '../base/errors.js';
import { packagePath } from '../base/package.js';
import { type Communicator, finalize, init } from '../index.js';
import { packThrown } from '../values/thrown.js';
import { fromBytes, type Order, ORDER_VARIABLE, toBytes } from './order.js';
import { isConsequence, writeOutcome } from './outcomes.js';

/** How long a rank that has lost a peer leaves that peer to say why, since its own exit ends the job. */
const YIELD_MS = 1000;

type Main = (world: Communicator, ...args: unknown[]) => unknown;

const order: Order = JSON.parse(process.env[ORDER_VARIABLE]!);
delete process.env[ORDER_VARIABLE];
const rank = Number(process.env.HAWSER_RANK);
const path = fileURLToPath(order.program);
let failed = false;

async function loadMain(): Promise<Main> {
  if (path.endsWith('ts')) await import(pathToFileURL(packagePath('dist/lib/register/index.js')).href);
  const { default: exported } = await import(order.program);
  // A module that was compiled to CommonJS has its default export one level down.
  const main = exported?.__esModule ? exported.default : exported;
  if (typeof main === 'function') return main;
  const message = `${path} has no function as its default export: write "export default async (world, ...args) => result"`;
  throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
}

async function receiveArguments(world: Communicator): Promise<unknown[]> {
  if (order.args !== undefined) return fromBytes(Buffer.from(order.args, 'base64'));
  return fromBytes(await world.bcastValue<Uint8Array>(rank === 0 ? await buffer(process.stdin) : undefined));
}

async function run(): Promise<void> {
  const main = await loadMain();
  const world = await init();
  const outcome = toBytes({ result: await main(world, ...(await receiveArguments(world))) });
  await finalize();
  // Node notices a rejection that nothing handles only between turns.
  await setImmediate();
  writeOutcome(order.token, rank, outcome);
  process.exit();
}

function report(thrown: unknown): void {
  if (!failed) writeOutcome(order.token, rank, toBytes({ thrown: packThrown(thrown) }));
  failed = true;
}

async function fail(thrown: unknown): Promise<void> {
  report(thrown);
  if (isConsequence(thrown)) await setTimeout(YIELD_MS);
  process.exit(1);
}

process.on('uncaughtExceptionMonitor', (thrown) => {
  if (process.listenerCount('uncaughtException') === 0) report(thrown);
});
process.once('beforeExit', () => {
  void fail(new HawserError('HAWSER_RANK_FAILED', `rank ${rank} awaits a promise that nothing can settle`));
});
run().catch(fail);
