import type { Settings } from '../../lib/settings/table.js';
import type { BtlReport } from '../btl.js';
import { describePartition } from './fabric.js';
import { describeGid } from './gids.js';
import { native } from './native.js';
import { creditsOf, type Plan, planMemory, sharesReceives } from './plan.js';
import { explain, findMissing, readAttribute } from './presence.js';
import { recordOf } from './record.js';
import {
  downProblem,
  type FoundPort,
  kibibytes,
  nearStates,
  openPorts,
  RAISE_LIMIT,
  survey,
} from './survey.js';

function describeUse(
  { near, placement: { numaNode, distance, pciPath } }: FoundPort,
  count: number,
  nearCount: number,
): string {
  const place = [
    ...(pciPath.length > 0 ? [`PCI ${pciPath.at(-1)}`] : []),
    ...(numaNode >= 0 ? [`NUMA node ${numaNode}, at distance ${distance} from this process's CPUs`] : []),
  ].join(', ');
  const use =
    count === nearCount
      ? 'in use'
      : near
        ? "in use, as the fastest and nearest; the host's ranks take turns among equals"
        : 'standby';
  return place === '' ? use : `${use} (${place})`;
}

/** For a report that goes to someone who has not seen the host. */
function describeAdapter({ deviceFolder }: FoundPort): string {
  const facts = ['hca_type', 'board_id', 'fw_ver'].map((name) => readAttribute(`${deviceFolder}/${name}`));
  return facts.filter((fact) => fact !== '').join(', ') || 'unknown';
}

function describeTrafficClass({ trafficClass }: FoundPort, { verbsTrafficClass }: Settings): string {
  if (verbsTrafficClass !== undefined) return `${trafficClass}, from --verbs-traffic-class`;
  return trafficClass === 0 ? '0, since sysfs gives no other' : `${trafficClass}, from sysfs`;
}

function describeBuffers({ state }: FoundPort, plan: Plan): string {
  const [small, large] = plan.sizes;
  const [ownSmall, ownLarge] = creditsOf(plan, state);
  const toReceive = sharesReceives(state)
    ? `${small.receiveCount} small and ${large.receiveCount} large to receive, in ${kibibytes(plan.poolBytes)} with`
    : `${ownSmall} small and ${ownLarge} large for each peer, since the adapter has no shared receive queues, and`;
  return `${toReceive} ${small.sendCount} and ${large.sendCount} to send`;
}

function detailsOf(port: FoundPort, settings: Settings, plan: Plan): BtlReport['devices'][number]['details'] {
  const { state, gids, partitions, handle } = port;
  const why = settings.verbsPkey === undefined ? 'the first that a peer shares is used' : 'from --verbs-pkey';
  return {
    adapter: describeAdapter(port),
    link: state.ethernet ? 'Ethernet' : `InfiniBand, LID ${state.lid}`,
    mtu: state.mtu,
    gids: gids.map(describeGid),
    ...(!state.ethernet && { partitions: `${partitions.map(describePartition).join(', ')}; ${why}` }),
    serviceLevel: settings.verbsServiceLevel,
    trafficClass: describeTrafficClass(port, settings),
    ackTimeout: settings.verbsAckTimeout,
    memoryWindows: native.hasWindows(handle) !== 0,
    buffers: describeBuffers(port, plan),
  };
}

export function describe(settings: Settings): BtlReport {
  const absent = findMissing();
  if (absent.length > 0) return { unusable: explain(absent), devices: [], problems: [] };
  const inventory = openPorts(settings);
  const { problems } = inventory;
  const { ports, host, plan, shortage } = survey(inventory, { settings, rank: 0, size: 2 });
  const { lockLimit } = host;
  const states = nearStates(ports);
  const devices =
    plan &&
    ports.map((port) => ({
      name: port.name,
      record: recordOf(settings, plan, port.state, {
        maxSendSize: plan.maxSendSize,
        checksum: settings.verbsChecksum,
        tier: Number(!port.near),
      }),
      details: {
        use: describeUse(port, ports.length, states.length),
        ...detailsOf(port, settings, plan),
        lockedMemoryLimit: lockLimit === Infinity ? 'none' : kibibytes(lockLimit),
        pinningBudget: kibibytes(plan.pinBytes),
      },
    }));
  for (const { handle } of ports) native.closePort(handle);
  if (plan === undefined || devices === undefined)
    return { unusable: explain(shortage ? [shortage] : problems), devices: [], problems: [] };

  const ideal = planMemory(settings, { ...host, lockLimit: Infinity }, states)!;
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
