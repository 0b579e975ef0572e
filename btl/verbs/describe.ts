import type { Settings } from '../../lib/settings/table.js';
import type { BtlReport } from '../btl.js';
import { describeGid } from './gids.js';
import { native } from './native.js';
import { planMemory, recordOf } from './plan.js';
import { explain, findMissing } from './presence.js';
import { downProblem, kibibytes, RAISE_LIMIT, survey } from './survey.js';

export function describe(settings: Settings): BtlReport {
  const absent = findMissing();
  if (absent.length > 0) return { unusable: explain(absent), devices: [], problems: [] };
  const { ports, problems, lockLimit, plan, shortage } = survey(settings);
  for (const { handle } of ports) native.closePort(handle);
  if (plan === undefined)
    return { unusable: explain(shortage ? [shortage] : problems), devices: [], problems: [] };

  const devices = ports.map(({ name, state, gids }) => ({
    name,
    record: recordOf(settings, plan, state, plan.maxSendSize),
    details: {
      link: state.ethernet ? 'Ethernet' : `InfiniBand, LID ${state.lid}`,
      mtu: state.mtu,
      gids: gids.map(describeGid),
      memoryWindows: state.windows,
      buffers: `${plan.receiveCount} to receive and ${plan.sendCount} to send, in ${kibibytes(plan.poolBytes)}`,
      lockedMemoryLimit: lockLimit === Infinity ? 'none' : kibibytes(lockLimit),
      pinningBudget: kibibytes(plan.pinBytes),
    },
  }));
  const states = ports.map(({ state }) => state);
  const ideal = planMemory(settings, Infinity, states)!;
  const limits = [];
  if (plan.poolBytes < ideal.poolBytes || plan.pinBytes < ideal.pinBytes) {
    const problem = `the locked-memory limit of ${kibibytes(lockLimit)} keeps verbs' buffers and RDMA transfers small`;
    limits.push({ problem, cure: RAISE_LIMIT });
  }
  if (native.forkSafe() === 0) {
    const problem = 'only memory from alloc() can be used for RDMA, since a fork could harm other pages';
    limits.push({ problem, cure: 'use Linux 5.13 and rdma-core 35, or later' });
  }
  const down = ports.filter(({ state }) => !state.active).map(({ name, state }) => downProblem(name, state));
  return { devices, problems: [...problems, ...down, ...limits] };
}
