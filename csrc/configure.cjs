// Tells binding.gyp and CMakeLists.txt what to compile: `node csrc/configure.cjs sources|defines|includes`.
const { spawnSync } = require('node:child_process');
const { existsSync, readdirSync } = require('node:fs');

// Only headers are needed to build: each library is opened at run time, so the addon loads without it.
const optionalHeaders = {
  HAWSER_HAVE_VERBS: 'infiniband/verbs.h',
  HAWSER_HAVE_PMIX: 'pmix.h',
};

function includes() {
  // Debian keeps PMIx's headers off the compiler's search path.
  return ['x86_64', 'aarch64'].map((arch) => `/usr/lib/${arch}-linux-gnu/pmix2/include`).filter(existsSync);
}

function compiles(header) {
  const flags = includes().map((folder) => `-I${folder}`);
  const input = `#include <${header}>\n`;
  return (
    spawnSync('sh', ['-c', '${CC:-cc} $CFLAGS -E -x c - "$@"', 'sh', ...flags], {
      input,
      stdio: ['pipe', 'ignore', 'ignore'],
    }).status === 0
  );
}

const answers = {
  includes,
  defines: () => Object.keys(optionalHeaders).filter((name) => compiles(optionalHeaders[name])),
  sources: () =>
    readdirSync(__dirname, { recursive: true })
      .filter((file) => /\.cc?$/.test(file) && !file.startsWith('exec/'))
      .sort()
      .map((file) => `csrc/${file}`),
};

console.log(answers[process.argv[2]]().join('\n'));
