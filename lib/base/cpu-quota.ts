import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';

const ROOT = '/sys/fs/cgroup';

function read(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}

/** How many CPUs' worth of time this process's cgroups allow. Infinity if they set no limit. */
export function cpuQuota(): number {
  let least = Infinity;
  for (const [, controllers, path] of read('/proc/self/cgroup').matchAll(/^\d+:([^:]*):(\/.*)$/gm)) {
    const unified = controllers === '';
    if (!unified && !controllers.split(',').includes('cpu')) continue;
    for (let group = path, above = ''; group !== above; above = group, group = dirname(group)) {
      const folder = `${ROOT}/${controllers}${group}`;
      const limit = unified
        ? read(`${folder}/cpu.max`)
        : `${read(`${folder}/cpu.cfs_quota_us`)} ${read(`${folder}/cpu.cfs_period_us`)}`;
      const [quota, period] = limit.split(/\s+/).map(Number);
      if (quota > 0 && period > 0) least = Math.min(least, quota / period);
    }
  }
  return least;
}
