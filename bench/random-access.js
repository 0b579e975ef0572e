// HPCC RandomAccess on a window, beside the same program in C.
import { peerVersions, runCases } from './page.js';
import { contendersOn } from './random-access/contenders.js';
import { comparison, comparisonTable } from './table.js';

const LOG_SIZE = 20;

const caseOf = (btl) => async (id, scope) => {
  const contenders = await contendersOn(btl, LOG_SIZE, scope);
  return comparison({ label: `Updates on ${btl}`, unit: 'million/s', contenders })(id);
};

await runCases('random-access', { sm: caseOf('sm'), tcp: caseOf('tcp') }, comparisonTable, peerVersions);
