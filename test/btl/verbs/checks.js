import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { cli, root } from '../../support/run.js';

export const program = (name) => `${root}test/btl/verbs/programs/${name}.js`;

export const RAIL_CHECKS = 19;
/** Those that need no settings of their own, and how many lines two ranks print for them. */
export const JOB_CHECKS = { names: ['costs:', 'reuse:', 'churn:', 'fork:'], count: 20 };

/** Those of connection-checks.js that need only a device. */
export const CONNECTION_CHECKS = { names: ['sharing:', 'keys:', 'hogs:', 'offers:'], count: 6 };

/** The conformance suite tests either side of each threshold, so low ones keep it to a few megabytes. */
export const LOW_THRESHOLDS = {
  HAWSER_VERBS_EAGER_LIMIT: '2K',
  HAWSER_VERBS_MAX_SEND_SIZE: '4K',
  HAWSER_VERBS_MIN_RDMA_SIZE: '16K',
  HAWSER_VERBS_MAX_RDMA_SIZE: '64K',
};

/** The start of a command for a pair of guests. Under emulation on a busy machine, Node is slow to start. */
export const across = (hosts) => ['run', '--host', hosts, '--rsh', 'guest-rsh', '--host-timeout', '300'];

/** Asserts that a program built on `runChecks` succeeded with `count` lines, and returns those. */
export function expectChecks(t, { status, stdout, stderr }, count) {
  const lines = stdout.split('\n').filter((line) => line.startsWith('{"passed"'));
  const checks = lines.map((line) => JSON.parse(line));
  t.equal(status, 0, 'the program succeeds', { stderr });
  t.equal(checks.length, count, 'every check passes');
  return checks;
}

/** Runs one job of fabric-jobs.js on the model, asserts that it succeeds, and gives each rank's findings. */
export async function runOnFabric(
  t,
  model,
  name,
  { size = 2, btl = 'verbs', flags = [], prefix = [], env } = {},
) {
  const job = ['run', '-n', String(size), '--btl', btl, ...flags, program('fabric-jobs'), name];
  const [command, ...args] = [...prefix, process.execPath, cli, ...job];
  const result = await model.run(command, args, { env });
  return { ranks: expectChecks(t, result, size), stderr: result.stderr };
}

/** Runs service.js's server and its client, each by a function that starts Node, and gives the client's findings. */
export async function checkService(t, startServer, host, startClient) {
  const server = startServer([program('service')]);
  const [port] = await once(createInterface(server.child.stdout), 'line');
  const client = await startClient([program('service'), host, port]).finished;
  if (client.status !== 0) server.child.kill('SIGKILL');
  t.match(await server.finished, { status: 0 }, 'the server ends');
  return expectChecks(t, client, 2);
}
