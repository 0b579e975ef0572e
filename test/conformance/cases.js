import { argumentCases } from './arguments.js';
import { bufferCases } from './buffers.js';
import { callCases } from './calls.js';
import { sectionCases } from './sections.js';

export const cases = { ...bufferCases, ...sectionCases, ...callCases, ...argumentCases };
