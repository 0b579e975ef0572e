import { argumentCases } from './arguments.js';
import { contentionCases } from './contention.js';
import { lockCases } from './locks.js';
import { transferCases } from './transfers.js';
import { updateCases } from './updates.js';
import { windowCases } from './windows.js';

/** Each takes a Ring and the scale, and runs on every rank. */
export const cases = {
  ...windowCases,
  ...transferCases,
  ...updateCases,
  ...contentionCases,
  ...lockCases,
  ...argumentCases,
};
