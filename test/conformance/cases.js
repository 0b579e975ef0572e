// The kit's cases, and those that concern the calls more than the transport under them.
import { messageCases } from '../../dist/lib/conformance/messages/program.js';
import { argumentCases } from './arguments.js';
import { callCases } from './calls.js';
import { sectionCases } from './sections.js';

export const cases = { ...messageCases, ...sectionCases, ...callCases, ...argumentCases };
