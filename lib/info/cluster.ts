import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { COMMAND_FILE } from '../base/package.js';
import { HawserError } from '../base/errors.js';
import { asCommand } from '../launcher/remote/remote-agent.js';
import { flagOf } from '../settings/table.js';
import {
  type ClusterReport,
  portWorks,
  type Problem,
  type RailResult,
  RANK_MARKER,
  type RankResult,
} from './report.js';

const PASSED_ON = ['host', 'hostfile', 'rsh', 'remoteHawser'] as const;
type ClusterOptions = Partial<Record<(typeof PASSED_ON)[number], string>>;

/** These would change the test, or have it write files. */
const NEUTRAL = { HAWSER_FAULTS: '', HAWSER_RECOVER: '', HAWSER_TRACE: '', HAWSER_STATS: '' };

const CURES: Record<string, string | undefined> = {
  tcp: 'check the link, its MTU and the firewall (--port-range narrows the ports to open); if it is not meant to carry data, name the others in --iface',
  verbs:
    "check that the ports are active, that their MTUs fit the switch, and that RoCE's UDP port 4791 is open",
};

/** Runs one rank on each host. */
export async function examineCluster(options: ClusterOptions): Promise<ClusterReport> {
  const results = await runRanks(options);
  const names = results.map(({ host }) => host.machine.host);
  const rails: RailResult[] = [];
  const problems: Problem[] = [];
  let ok = results.every(({ host }) => host.ok);
  for (const { rank, rails: tested } of results) {
    for (let other = rank + 1; other < results.length; other++) {
      const [from, to] = [names[rank], names[other]];
      const between = tested.flatMap(({ peer, ...rail }) => (peer === other ? [{ from, to, ...rail }] : []));
      rails.push(...between);
      for (const { btl, device, failure } of between.filter((rail) => !portWorks(rail, between))) {
        const cure = CURES[btl] ?? `leave ${btl} out of --btl`;
        problems.push({ problem: `${btl} ${device} from ${from} to ${to} fails: ${failure}`, cure });
      }
      if (between.some(({ failure }) => failure === undefined)) continue;
      ok = false;
      problems.push({
        problem: `no rail joins ${from} and ${to}, so no job can span them`,
        cure:
          between.length > 0
            ? 'mend one of their rails'
            : 'give them a network in common that --iface and --btl allow',
      });
    }
  }
  return { ok, hosts: results.map(({ host }) => host), rails, problems };
}

async function runRanks(options: ClusterOptions): Promise<RankResult[]> {
  const flags = PASSED_ON.flatMap((key) =>
    options[key] === undefined ? [] : [`${flagOf(key)}=${options[key]}`],
  );
  // A host that is not this one may have Hawser somewhere else.
  const whereverItIs = (remote: string): string =>
    `[ -x "$1" ] && [ -e "$2" ] && exec "$1" "$2" info-rank; exec ${asCommand(remote)} info-rank`;
  const program =
    options.remoteHawser === undefined
      ? [COMMAND_FILE, 'info-rank']
      : ['sh', '-c', whereverItIs(options.remoteHawser), 'sh', process.execPath, COMMAND_FILE];
  const launcher = spawn(
    process.execPath,
    [COMMAND_FILE, 'run', ...flags, '--ppn=1', '--wdir=/', ...program],
    {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { ...process.env, ...NEUTRAL },
    },
  );
  const [output, [status]] = await Promise.all([text(launcher.stdout), once(launcher, 'close')]);
  if (status !== 0)
    throw new HawserError('HAWSER_LAUNCH', 'could not examine the hosts, for the reason above');
  return output
    .split('\n')
    .filter((line) => line.startsWith(RANK_MARKER))
    .map((line): RankResult => JSON.parse(line.slice(RANK_MARKER.length)))
    .sort((a, b) => a.rank - b.rank);
}
