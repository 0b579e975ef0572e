import { expectChecks } from '../../btl/verbs/checks.js';
import { root } from '../../support/run.js';

/** How many checks of program.js each name chooses. */
const COUNTS = { busy: 2, atomics: 2, costs: 2 };

/** The program, and the arguments that choose these checks. */
export const programFor = (names) => [`${root}test/osc/verbs/program.js`, ...names.map((name) => `${name}:`)];

/** Asserts that every rank passed them, and gives the findings. */
export function expectPassed(t, result, names, ranks = 2) {
  return expectChecks(t, result, ranks * names.reduce((sum, name) => sum + (COUNTS[name] ?? 1), 0));
}
