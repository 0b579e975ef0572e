// HPCC RandomAccess on a window, beside the same program in C.
import { peerVersions, runCases } from './page.js';
import { contendersOn } from './random-access/contenders.js';
import { comparison, comparisonTable } from './table.js';

// The shorter run is over before V8 has compiled the message path.
const LOG_SIZES = [20, 23];

const caseOf = (btl, logSize) => async (id, scope) => {
  const contenders = await contendersOn(btl, logSize, scope);
  const label = `Updates on ${btl}, 2^${logSize} entries`;
  return comparison({ label, unit: 'million/s', contenders })(id);
};

const cases = ['sm', 'tcp'].flatMap((btl) => LOG_SIZES.map((size) => [`${btl}-${size}`, caseOf(btl, size)]));
await runCases('random-access', Object.fromEntries(cases), comparisonTable, peerVersions);
