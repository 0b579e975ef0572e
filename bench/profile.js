// Runs a job with one rank under clinic flame, which npm fetches on first use.
import { spawnSync } from 'node:child_process';
import { Command } from 'commander';
import { addRunOptions, runJob } from '../dist/lib/cli/run.js';
import { integer } from '../dist/lib/settings/setting.js';

const CLINIC = 'clinic@13.0.0';

/** Installed before the job starts, so that no rank waits for it. */
function findClinic() {
  const args = ['exec', '--yes', '--loglevel', 'error', '--package', CLINIC, '--call', 'command -v clinic'];
  const { status, stdout } = spawnSync('npm', args, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return status === 0 ? stdout.trim() : program.error(`error: npm could not install ${CLINIC}`);
}

const BY_RANK = `
rank=$1 clinic=$2 node=$3
shift 3
if [ "$HAWSER_RANK" = "$rank" ]; then NO_INSIGHT=1 exec "$node" "$clinic" flame --open=false -- "$node" "$@"; fi
exec "$node" "$@"`;

const program = addRunOptions(new Command('node bench/profile.js'))
  .option('--rank <N>', 'the rank to profile', integer(0, 2 ** 31), 0)
  .argument('<PROGRAM...>', 'a JavaScript file and its arguments')
  .passThroughOptions()
  .action(async (words, options) => {
    const command = [
      'sh',
      '-c',
      BY_RANK,
      'sh',
      String(options.rank),
      findClinic(),
      process.execPath,
      ...words,
    ];
    process.exitCode = await runJob(options, command);
  });
await program.parseAsync().catch((error) => program.error(`error: ${error.message}`));
