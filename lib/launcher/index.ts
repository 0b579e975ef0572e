import { HawserError } from '../base/errors.js';
import { readSettings } from '../settings/table.js';
import { obstacleToCount } from './agent/limits.js';
import { checkInspection } from './inspection.js';
import { Job } from './job.js';
import type { JobOptions } from './options.js';
import { placeRanks } from './plan/placement.js';
import { quote } from './remote/remote-agent.js';

/** Runs a job and gives its exit status. Bad options are thrown, with nothing started. */
export async function launch(options: JobOptions, dryRun: boolean): Promise<number> {
  const settings = readSettings(options.variables);
  for (const { env } of options.programs) readSettings({ ...options.variables, ...env });
  const placement = placeRanks(options);
  if (options.inspect !== undefined) checkInspection(options.inspect, placement);
  if (dryRun) {
    const lines = placement.ranks.map(({ host, program }, rank) => {
      return `rank ${rank} on ${host.name}: ${program.command.map(quote).join(' ')}`;
    });
    console.log(lines.join('\n'));
    return 0;
  }
  const here = placement.ranks.filter(({ host }) => host.route === 'local');
  const obstacle = obstacleToCount(here.length);
  if (obstacle !== undefined)
    throw new HawserError(
      'HAWSER_LAUNCH',
      `cannot start ${here.length} ranks on ${here[0].host.name}: ${obstacle}`,
    );
  return new Job(options, settings, placement).run();
}
