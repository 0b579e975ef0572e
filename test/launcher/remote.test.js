import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cli } from '../support/run.js';
import { allGone, file, folder, program, rsh, runJob, sortedLines, startJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const shell = (t, source) => file(t, 'my rsh', `#!/bin/sh\n${source}\n`, 0o755);

t.test(
  'arguments, variables and the folder reach another host unchanged, and on no command line',
  async (t) => {
    const directory = folder(t);
    const words = ['a b', `"'`, `$(touch ${directory}/ran)`, '`id`', '', '\n\\', '-n', '*', 'é'];
    const script = program(
      t,
      `const { PASSED, GIVEN, UNPASSED, HAWSER_MINE, HAWSER_GIVE_UP, HAWSER_CREDIT } = process.env;
    console.log(JSON.stringify([process.argv.slice(2), PASSED, GIVEN, UNPASSED, HAWSER_MINE, HAWSER_GIVE_UP,
      HAWSER_CREDIT, process.cwd()]));`,
    );
    const logging = shell(t, `echo "$#" "$@" > ${directory}/call; exec ${rsh} "$@"`);
    const text = words.join('=');
    const env = { PASSED: text, UNPASSED: '1', HAWSER_MINE: text, HAWSER_GIVE_UP: '7', HAWSER_CREDIT: '1K' };
    const flags = ['-H', 'a', '--rsh', logging, '-x', 'PASSED', '-x', `GIVEN=${text}`, '--credit', '2K'];
    const { stdout } = await runJob(t, [...flags, '--wdir', directory, script, ...words], { env });
    t.same(JSON.parse(stdout), [words, text, text, null, text, '7', '2K', directory]);
    t.notOk(existsSync(`${directory}/ran`));
    t.match(readFileSync(`${directory}/call`, 'utf8'), /^2 a .*main\.js'? agent\n$/);
  },
);

t.test('--rsh may have arguments, and this host needs none', async (t) => {
  const flags = ['-H', 'localhost,a', '--rsh', `env -u UNUSED '${rsh}'`];
  const { stdout } = await runJob(t, [...flags, 'sh', '-c', 'echo $HAWSER_RANK ${TEST_HOST-here}']);
  t.same(sortedLines(stdout), ['0 here', '1 a']);
});

for (const [what, source, words, flags = []] of [
  ['is unreachable', 'echo "no route to host" >&2; exit 255', 'ended with status 255\n  no route to host'],
  ['is unreachable, under --recover', 'exit 255', 'ended with status 255', ['--recover']],
  ['has another version', 'echo hawser-agent 0.0.1; sleep 600', 'it has Hawser 0.0.1, and this host has'],
  ['has no Hawser', `exec ${rsh} "$@"`, '/no/hawser: not found', ['--remote-hawser', '/no/hawser']],
  [
    'logs out at once',
    'echo closed today',
    'no agent started: a login script may have ended the shell\n  closed today',
  ],
  ['never answers', 'sleep 600', 'no answer for 0.5 s', ['--host-timeout', '0.5']],
]) {
  t.test(`a host that ${what} is named`, async (t) => {
    const result = await runJob(t, [
      '-H',
      'localhost,far',
      '--rsh',
      shell(t, source),
      ...flags,
      'sleep',
      '600',
    ]);
    t.match(result, { status: 1, stderr: /^hawser: cannot start ranks on far: / });
    t.match(result.stderr, words);
  });
}

t.test('an agent whose stdin is taken from it says so', async (t) => {
  for (const [source, stderr] of [
    [`${rsh} "$@" </dev/null`, /^hawser: .* far: .*\n +the agent's stdin is closed/],
    [
      `echo stray words | ${rsh} "$@"`,
      /^hawser: .* far: .*\n +something else reads or writes the agent's stdin/,
    ],
  ]) {
    t.match(await runJob(t, ['-H', 'far', '--rsh', shell(t, source), 'true']), { status: 1, stderr });
  }
});

for (const login of ['exec bash', 'read -r answer']) {
  t.test(`a login script that runs "${login}" is given nothing of the job`, async (t) => {
    const mark = `${folder(t)}/ran`;
    const remote = shell(t, `echo Choose a project; ${login}; ${rsh} "$@"`);
    const flags = ['-H', 'far', '--rsh', remote, '--host-timeout', '1'];
    const result = await runJob(t, [...flags, 'echo', `$(touch ${mark})`]);
    t.match(result, {
      status: 1,
      stderr: /^hawser: cannot start ranks on far: .*login script.*\n +Choose a project\n$/,
    });
    t.notOk(existsSync(mark));
  });
}

t.test('a login script that reads stdin for a while takes nothing from the agent', async (t) => {
  const remote = shell(t, `bash -c 'read -t 0.3 answer'; exec ${rsh} "$@"`);
  t.match(await runJob(t, ['-H', 'far', '--rsh', remote, 'echo', 'ran']), { status: 0, stdout: 'ran\n' });
});

t.test('a file given as --rsh or --remote-hawser is one word, and an empty command is refused', async (t) => {
  const remote = file(t, 'rsh(1)', `#!/bin/sh\nexec ${rsh} "$@"`, 0o755);
  const hawser = file(t, "it's $HOME", `#!/bin/sh\nexec '${process.execPath}' '${cli}' "$@"`, 0o755);
  const result = await runJob(t, ['-H', 'far', '--rsh', remote, '--remote-hawser', hawser, 'echo', 'ran']);
  t.match(result, { status: 0, stdout: 'ran\n' });
  t.match(await runJob(t, ['-H', 'echo', '--rsh', '', 'true']), { status: 1, stderr: 'expected a command' });
});

t.test('a lost host ends the job', async (t) => {
  const job = startJob(t, [
    '-H',
    'a,b',
    '--rsh',
    rsh,
    'sh',
    '-c',
    'echo $TEST_HOST $PPID $$; exec sleep 600',
  ]);
  const pids = await job.printed('(\\d+)\n', 2);
  process.kill((await job.printed('b (\\d+)'))[0], 'SIGKILL');
  t.match(await job.finished, { status: 1, stderr: 'hawser: lost the host b: ' });
  await allGone(pids);
});

t.test('Ctrl-C does not wait for a host that has not answered', async (t) => {
  const flags = ['-H', 'localhost,far', '--rsh', shell(t, 'sleep 600'), '--host-timeout', '600'];
  const job = startJob(t, [...flags, 'sh', '-c', 'echo ready; exec sleep 600']);
  await job.printed('ready');
  job.child.kill('SIGINT');
  t.match(await job.finished, { status: 130 });
});
