import type { BtlModule, BtlRecord } from '../../btl/btl.js';
import { loadTransports, transportsNamed } from '../runtime/transports.js';
import { readSettings, type Settings } from '../settings/table.js';

/** The transport under test. */
export interface Subject {
  readonly module: BtlModule;
  readonly settings: Settings;
  /** Of each of its devices. */
  readonly records: readonly BtlRecord[];
}

/** The one that this process's `--btl` names. */
export async function loadSubject(): Promise<Subject> {
  await loadTransports();
  const settings = readSettings(process.env);
  const [module, other] = transportsNamed(settings.btl ?? []);
  if (module === undefined || other !== undefined) throw new Error('--btl must name one transport');
  const { unusable, devices } = module.describe(settings);
  if (unusable !== undefined) throw new Error(`${module.name} is unusable here: ${unusable}`);
  if (devices.length === 0)
    throw new Error(`${module.name} describes no device, and does not say why it is unusable`);
  return { module, settings, records: devices.map(({ record }) => record) };
}
