// Compiles the addon with node-gyp: `node csrc/build.cjs [--from-scratch | --unless-it-loads]`.
const { spawnSync } = require('node:child_process');
const { accessSync, constants, existsSync, rmSync } = require('node:fs');
const { availableParallelism } = require('node:os');
const { join } = require('node:path');

const root = join(__dirname, '..');
const release = join(root, 'build', 'Release');
const mode = process.argv[2];

function fail(message) {
  console.error(`hawser: cannot build the addon: ${message}`);
  process.exit(1);
}

/** In a process of its own, because an addon from another machine may crash it. */
function addonLoads() {
  const script = 'require(process.argv[1])';
  const command = [process.execPath, '-e', script, join(release, 'hawser.node')];
  return spawnSync(join(release, 'hawser-exec'), command).status === 0;
}

if (mode === '--unless-it-loads' && addonLoads()) process.exit(0);

try {
  accessSync(root, constants.W_OK);
} catch {
  fail(`${root} is not writable; run this as the user who installed Hawser`);
}
const missing = [process.env.MAKE || 'make', process.env.CC || 'cc', process.env.CXX || 'g++'].filter(
  (command) => spawnSync('sh', ['-c', `command -v ${command}`]).status !== 0,
);
if (missing.length > 0)
  fail(`${missing.join(', ')} not found; on Debian, install build-essential and python3`);

// The addon itself stays, so a build that fails takes nothing away.
if (mode !== undefined) rmSync(join(release, 'obj.target'), { recursive: true, force: true });

// Without this node-gyp downloads the headers, and compute nodes are often offline.
const prefix = join(process.execPath, '..', '..');
const headersAtHand = existsSync(join(prefix, 'include', 'node', 'node_api.h'));
const jobs = Math.min(availableParallelism(), 16);
const gyp = [require.resolve('node-gyp/bin/node-gyp.js'), 'configure', 'build', `--jobs=${jobs}`];
if (headersAtHand) gyp.push(`--nodedir=${prefix}`);
const env = { ...process.env, npm_config_loglevel: 'error' };
// A Node that links libuv dynamically, as conda's does, has uv.h beside its own folder of headers.
if (headersAtHand) env.CPPFLAGS = `${env.CPPFLAGS ?? ''} -idirafter "${join(prefix, 'include')}"`;
const { status } = spawnSync(process.execPath, gyp, {
  cwd: root,
  // `npm pack` prints the tarball's name on stdout, and scripts read it.
  stdio: ['ignore', 2, 2],
  env,
});
if (status !== 0) {
  const cure = `Node's headers are not in ${prefix}; install them (libnode-dev), or set npm_config_nodedir`;
  fail(`node-gyp failed, for the reason above${headersAtHand ? '' : `. ${cure}`}`);
}
if (!addonLoads()) fail('it was compiled, but does not load');
