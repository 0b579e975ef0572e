import { loadSubject } from '../subject.js';
import { railChecks } from './checks.js';
import { Rig } from './rig.js';

/** Runs one check, as the only rank of a job. Its bare ranks are a job apart. */
export default async function checkRails(_: unknown, name: string, patienceMs: number): Promise<void> {
  const rig = new Rig(await loadSubject(), patienceMs);
  try {
    railChecks[name](rig);
    rig.refuseBreaches();
  } finally {
    rig.close();
  }
}
