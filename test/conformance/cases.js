import { argumentCases } from './arguments.js';
import { bufferCases } from './buffers.js';
import { callCases } from './calls.js';

export const cases = { ...bufferCases, ...callCases, ...argumentCases };
