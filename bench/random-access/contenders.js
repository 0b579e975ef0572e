import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cli, MPICC, node, output } from '../commands.js';
import { HAWSER, mpirunOf, OPEN_MPI, ranksOf } from '../wide/contenders.js';

const millionsIn = (text) => /(\d+) a second/.exec(text)[1] / 1e6;

/** By name, functions that run one job and give its millions of updates a second. They last until the scope's teardown. */
export async function contendersOn(btl, logSize, scope) {
  const setting = `${btl}-window`;
  const folder = mkdtempSync(join(tmpdir(), 'hawser-random-access-'));
  scope.teardown(() => rmSync(folder, { recursive: true }));
  await output(MPICC, '-O2', '-Wall', '-o', `${folder}/peer`, 'bench/random-access/peer.c');
  const launch = [cli, 'run', '-n', ranksOf(setting), '--btl', btl, '--iface', 'lo'];
  return {
    [HAWSER]: async () =>
      millionsIn(await node(...launch, 'examples/random-access.ts', '--log-size', logSize)),
    [OPEN_MPI]: async () => millionsIn(await output(...mpirunOf(setting), `${folder}/peer`, logSize)),
  };
}
