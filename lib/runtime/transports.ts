import type { Btl, BtlContext, BtlModule } from '../../btl/btl.js';
import { withFaults } from '../../btl/faults/index.js';
import { selfModule } from '../../btl/self/index.js';
import { smModule } from '../../btl/sm/index.js';
import { tcpModule } from '../../btl/tcp/index.js';
import { verbsModule } from '../../btl/verbs/index.js';
import { HawserError } from '../base/errors.js';

export const transports: readonly BtlModule[] = [selfModule, smModule, tcpModule, verbsModule];

/** Opens the transports asked for, which must all work, or else all that do. */
export function openTransports(context: BtlContext): Btl[] {
  const { btl: demanded } = context.settings;
  const btls: Btl[] = [];
  try {
    for (const module of transports) {
      if (module === selfModule || demanded?.includes(module.name)) btls.push(module.open(context));
      else if (demanded === undefined && context.size > 1) btls.push(...openIfAvailable(module, context));
    }
  } catch (error) {
    for (const btl of btls) btl.close();
    throw error;
  }
  return btls.map((btl) => withFaults(btl, context));
}

function openIfAvailable(module: BtlModule, context: BtlContext): Btl[] {
  try {
    return [module.open(context)];
  } catch (error) {
    if (error instanceof HawserError && error.code === 'HAWSER_TRANSPORT_UNAVAILABLE') return [];
    throw error;
  }
}
