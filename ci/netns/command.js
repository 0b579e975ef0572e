import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { startHosts, whyNoHosts } from './rig.js';

function parseNames(text) {
  const names = text.split(',');
  if (names.every((name) => /^\w[\w.-]*$/.test(name)) && new Set(names).size === names.length) return names;
  throw new InvalidArgumentError('Expected distinct host names, such as a,b,c.');
}

function parseLinks(text) {
  if (/^\d$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a number from 0 to 9.');
}

const program = new Command('ci/hosts')
  .description(
    'Runs a command on the first of several test hosts. There, "hosts-rsh HOST COMMAND" stands in for ssh.',
  )
  .option('--names <list>', 'the hosts', parseNames, ['a', 'b'])
  .option('--links <count>', 'networks that join them: net0 at 10.88.0.0/24, and so on', parseLinks, 2)
  .option('--ipv6', 'give IPv6 addresses in place of IPv4')
  .argument('<command...>')
  .passThroughOptions()
  .parse();

const obstacle = whyNoHosts();
if (obstacle !== undefined) program.error(obstacle);
const { names, links, ipv6 } = program.opts();
const rig = await startHosts({ names, links, families: [ipv6 ? 6 : 4] });
const folder = dirname(rig.rsh);
symlinkSync(rig.rsh, join(folder, 'hosts-rsh'));

const [file, ...args] = rig.hosts[names[0]].command(...program.args);
const env = { ...process.env, PATH: `${folder}:${process.env.PATH}:/usr/sbin:/sbin` };
const child = spawn(file, args, { stdio: 'inherit', env });
// The terminal sends Ctrl-C to the command too.
process.on('SIGINT', () => {});
process.on('SIGTERM', () => child.kill('SIGTERM'));
const [status, signal] = await once(child, 'exit');
await rig.stop();
process.exitCode = status ?? 128 + constants.signals[signal];
