// Installs the package outside the checkout, as users do. It needs the npm registry, so it is not part of `npm test`:
//   npm run test:package -- [FOLDER...]     each folder holds a node and an npm; by default, this Node's
// The git URL gives the last commit. Under root, everything runs as nobody.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, resolve } from 'node:path';
import t from 'tap';
import { programsOf, readPage } from '../support/manual.js';
import { root, run } from '../support/run.js';

t.setTimeout(0);
const folders =
  process.argv.length > 2 ? process.argv.slice(2).map((bin) => resolve(bin)) : [dirname(process.execPath)];
const isRoot = process.getuid() === 0;
const asUser = isRoot ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];
const home = mkdtempSync(`${tmpdir()}/hawser-package-`);
t.teardown(() => rmSync(home, { recursive: true }));

const tutorial = programsOf('tutorial');
const [{ source: hello, command: helloCommand, stdout: greetings }] = tutorial;
const entryPoints = Object.keys(JSON.parse(readFileSync(`${root}package.json`, 'utf8')).exports)
  .filter((path) => path !== './package.json')
  .map((path) => `hawser${path.slice(1)}`);

const STRICT_PROJECT = {
  'tsconfig.json': JSON.stringify({
    compilerOptions: {
      strict: true,
      module: 'nodenext',
      target: 'es2022',
      types: [],
      noEmit: true,
      skipLibCheck: false,
    },
    include: ['*.mts'],
  }),
  'entries.mts': entryPoints.map((name, index) => `export * as entry${index} from '${name}';`).join('\n'),
  'test.mts': `import { runRanks } from 'hawser/testing';
    export const sums: number[] = (await runRanks<number>(2, 'sum.mjs', { args: [1] })).results;
    // @ts-expect-error Flags are strings.
    await runRanks(2, 'sum.mjs', { flags: [2] });`,
  'app.mts': `import { ANY_SOURCE, type Communicator, HawserError, init, type Status, waitAll } from 'hawser';
    const world: Communicator = await init();
    const sums = new Float64Array([1]);
    world.allreduceSync(sums, sums, 'sum');
    const [status]: Status[] = await waitAll([world.irecv(sums, ANY_SOURCE), world.isend(sums, world.rank)]);
    if (world.rank === 0) console.log(sums[0], status.count);
    // @ts-expect-error There is no such operator.
    export const wrong = () => world.allreduce(sums, sums, 'total');
    export const late = (error: unknown) => error instanceof HawserError && error.code === 'HAWSER_TIMEOUT';`,
};

/** The files that the tutorial and the page on testing tell their reader to save. */
const MANUAL_FILES = Object.fromEntries([
  ...tutorial.map(({ file, source }) => [file, source]),
  ...[...readPage('testing').matchAll(/```js\n(\/\/ (\S+)\n[^]*?)```/g)].map(([, source, file]) => [
    file,
    source,
  ]),
]);

async function must(command, args, options) {
  const { status, stdout, stderr } = await run(command, args, { timeoutMs: 900_000, ...options });
  if (status !== 0) throw new Error(`${args.at(-1)} ended with ${status}\n${stdout}${stderr}`);
  return stdout;
}

/** An empty folder, and a shell in it that knows nothing of the checkout or of the npm that runs this file. */
async function project(bin, name, files = {}) {
  const cwd = `${home}/${name}`;
  mkdirSync(cwd);
  for (const [file, text] of Object.entries({ 'package.json': '{}', 'hello.mjs': hello, ...files })) {
    writeFileSync(`${cwd}/${file}`, text);
  }
  if (isRoot) await must('chown', ['-R', '65534:65534', home]);
  const ownedByNpm = Object.keys(process.env).filter((name) => /^npm_/.test(name));
  const env = {
    ...Object.fromEntries(ownedByNpm.map((name) => [name, undefined])),
    HOME: home,
    PATH: `${bin}:/usr/bin:/bin`,
  };
  return (script, { offline = false } = {}) => {
    const [command, ...args] = [
      ...(offline && isRoot ? ['unshare', '--net'] : []),
      ...asUser,
      'sh',
      '-ec',
      script,
    ];
    return must(command, args, { cwd, env });
  };
}

/** What need not run on every Node. */
async function checkManual(t, sh) {
  for (const { command, stdout } of tutorial.slice(1)) t.equal(await sh(command), stdout, command);
  const [, larger] = /```sh\n(.*examples.*)\n/.exec(readPage('tutorial'));
  t.match(await sh(larger), 'cg: ok', larger);

  t.match(
    await sh('node --test --test-reporter=tap examples/transport/unix.test.mjs'),
    /^# pass [1-9]\d*\n# fail 0$/m,
    'the example transport passes the conformance kit',
  );

  await sh('npm install --ignore-scripts --no-audit vitest@4');
  await sh(`sed -i "s/'node:test'/'vitest'/" sum.test.mjs examples/testing/mean.test.mjs`);
  t.match(
    await sh('NO_COLOR=1 npx vitest run sum.test mean.test'),
    /Tests +4 passed/,
    'runRanks works under vitest',
  );
}

const tarball = `${home}/${(await must('npm', ['pack', '--silent', `--pack-destination=${home}`])).trim()}`;
await must('git', ['clone', '--quiet', '--no-hardlinks', root, `${home}/source`]);

// Asked first, because tap ends the file as soon as it is idle between two tests.
const versions = await Promise.all(folders.map((bin) => must(`${bin}/node`, ['--version'])));

for (const [index, bin] of folders.entries()) {
  const version = versions[index].trim();

  t.test(`the tarball, on Node ${version}, with install scripts blocked`, async (t) => {
    const sh = await project(bin, `tarball ${index}`, { ...STRICT_PROJECT, ...MANUAL_FILES });
    await sh(`npm install --ignore-scripts --no-audit ${tarball}`);
    t.equal(await sh(helloCommand), greetings, "it runs the tutorial's first program");
    t.equal(await sh('npx hawser run -n 2 app.mts'), '2 1\n', 'and TypeScript');

    const same = `import('hawser').then(({ init }) => console.log(!process.features.require_module || init === require('hawser').init))`;
    t.equal(await sh(`node -e "${same}"`), 'true\n', 'import and require give one module');

    const imports = entryPoints.map((name) => `await import('${name}');`).join(' ');
    t.equal(await sh(`node --input-type=module -e "${imports}"`), '', 'every entry point loads');

    await sh('cp -r node_modules/hawser/examples .');
    t.match(
      await sh('node --test --test-reporter=tap sum.test.mjs examples/testing/mean.test.mjs'),
      /^# pass 4$/m,
      'runRanks works under node:test',
    );

    await must(process.execPath, [
      `${root}node_modules/typescript/bin/tsc`,
      '-p',
      `${home}/tarball ${index}`,
    ]);
    t.pass('a strict TypeScript project compiles');

    // The loader stops at the first file of the right name, and these are no libraries.
    const without =
      'mkdir -p none; (cd none; touch libibverbs.so.1 libpmix.so.2 libisal.so.2); export LD_LIBRARY_PATH="$PWD/none"';
    const info = JSON.parse(await sh(`${without}; npx hawser info --json`));
    t.match(info, {
      pmix: false,
      crc: /CPU|table/,
      transports: { 3: { name: 'verbs', unusable: 'libibverbs' } },
    });
    t.equal(
      await sh(`${without}; HAWSER_BTL=tcp ${helloCommand}`),
      greetings,
      'it runs without the optional libraries',
    );

    if (index < folders.length - 1) return;
    await checkManual(t, sh);

    await sh('echo damaged > node_modules/hawser/build/Release/hawser.node');
    t.match(await sh('! node hello.mjs 2>&1'), 'run "npx hawser build"');
    await sh('npx hawser build', { offline: true });
    t.equal(await sh(helloCommand), greetings, 'hawser build mends the addon offline');
  });

  t.test(`the git URL, on Node ${version}`, async (t) => {
    const sh = await project(bin, `git-${index}`);
    await sh(`npm install --no-audit --allow-git=root git+file://${home}/source`);
    t.equal(await sh(helloCommand), greetings);
  });
}
