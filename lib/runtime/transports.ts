import type { Btl, BtlContext, BtlModule } from '../../btl/btl.js';
import { withFaults } from '../../btl/faults/index.js';
import { checkedModule } from '../../btl/modules/checked.js';
import { loadModules } from '../../btl/modules/load.js';
import { selfModule } from '../../btl/self/index.js';
import { smModule } from '../../btl/sm/index.js';
import { tcpModule } from '../../btl/tcp/index.js';
import { verbsModule } from '../../btl/verbs/index.js';
import { HawserError } from '../base/errors.js';
import { readTable, type Variables } from '../settings/table.js';

export const builtInTransports: readonly BtlModule[] = [selfModule, smModule, tcpModule, verbsModule];

/** By their entries in `--btl`. */
const known: Map<string, BtlModule> = new Map(builtInTransports.map((module) => [module.name, module]));

/** Imports the modules that `--btl` names, and reads their settings. `openTransports` needs that done. */
export async function loadTransports(env: Variables = process.env): Promise<void> {
  for (const [entry, { module }] of (await loadModules(env)).modules)
    known.set(entry, checkedModule(module, readTable(module.settings ?? {}, env)));
}

/** What the entries of `--btl` stand for, each once. */
export function transportsNamed(entries: readonly string[]): BtlModule[] {
  const modules = entries.map((entry) => {
    const module = known.get(entry);
    if (module === undefined) throw new Error(`the transport "${entry}" has not been loaded`);
    return [module.name, module] as const;
  });
  return [...new Map(modules).values()];
}

/** Opens the transports asked for, which must all work, or else all the built-in ones that do. */
export function openTransports(context: BtlContext): Btl[] {
  const demanded = demandedIn(context);
  const btls: Btl[] = [];
  try {
    for (const module of new Set([...builtInTransports, ...(demanded ?? [])])) {
      if (module === selfModule || demanded?.includes(module)) btls.push(module.open(context));
      else if (demanded === undefined && context.size > 1) btls.push(...openIfAvailable(module, context));
    }
  } catch (error) {
    for (const btl of btls) btl.close();
    throw error;
  }
  return btls.map((btl) => withFaults(btl, context));
}

function demandedIn({ settings, guarded }: BtlContext): BtlModule[] | undefined {
  const named = settings.btl && transportsNamed(settings.btl);
  if (named === undefined || !guarded) return named;
  const fit = named.filter((module) => module.guarded);
  if (fit.length === named.length || fit.some((module) => module !== selfModule)) return fit;
  const { name } = named.find((module) => !module.guarded)!;
  throw new HawserError(
    'HAWSER_TRANSPORT_UNAVAILABLE',
    `transport ${name} serves no connection, since its module does not say that it is guarded: add sm, tcp or verbs to --btl (HAWSER_BTL)`,
  );
}

function openIfAvailable(module: BtlModule, context: BtlContext): Btl[] {
  try {
    return [module.open(context)];
  } catch (error) {
    if (error instanceof HawserError && error.code === 'HAWSER_TRANSPORT_UNAVAILABLE') return [];
    throw error;
  }
}
