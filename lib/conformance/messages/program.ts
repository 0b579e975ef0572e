import { type Communicator, stats, type Stats } from 'hawser';
import { messageOf } from '../../base/errors.js';
import { loadSubject } from '../subject.js';
import { bufferCases } from './buffers.js';
import { callCases } from './calls.js';
import { Pair } from './pair.js';
import { type Cases, scaleFor } from './scale.js';

/** What one rank found. */
export interface Report {
  readonly btl: string;
  readonly passed: readonly string[];
  readonly stats: Stats;
}

export const messageCases: Cases = { ...bufferCases, ...callCases };

/** Runs the cases as a job of two ranks, or of one for self. */
export default async function checkMessages(
  world: Communicator,
  small: boolean,
  cases: Cases = messageCases,
): Promise<Report> {
  const { module, records } = await loadSubject();
  const pair = new Pair(world);
  const scale = scaleFor(pair, records, small);
  const passed: string[] = [];
  for (const [name, run] of Object.entries(cases)) {
    try {
      await run(pair, scale);
      await pair.meet();
    } catch (cause) {
      throw new Error(`rank ${world.rank} failed "${name}": ${messageOf(cause)}`, { cause });
    }
    passed.push(name);
  }
  return { btl: module.name, passed, stats: stats() };
}
