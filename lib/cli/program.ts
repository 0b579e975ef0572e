// Each command imports what it needs when it runs, so start-up is quick and `build` works without the addon.
import { Command } from 'commander';
import { HawserError } from '../base/errors.js';
import { version } from '../launcher/version.js';
import { addBenchCommand } from './bench.js';
import { addBuildCommand } from './build.js';
import { addInfoCommand } from './info.js';
import { addModuleFlags } from './module-flags.js';
import { addRunCommand } from './run.js';
import { addSoftRoceCommand } from './soft-roce.js';

const program = new Command('hawser')
  .description('MPI-style message passing for Node.js')
  .version(version)
  .enablePositionalOptions()
  .hook('preSubcommand', ({ args }, command) => addModuleFlags(command, args.slice(1)));
addRunCommand(program);
addBenchCommand(program);
addInfoCommand(program);
addBuildCommand(program);
addSoftRoceCommand(program);
program
  .command('agent', { hidden: true })
  .description('run the ranks of one host for "hawser run", which starts it')
  .action(async () => (await import('../launcher/agent/serve.js')).serveLauncher());

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof HawserError)) throw error;
  console.error(`hawser: ${error.message}`);
  process.exitCode = 1;
}
