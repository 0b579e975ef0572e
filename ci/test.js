// Runs the given test files and folders, or all. Prints a line for each file, then every failure, then the totals.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Parser } from 'tap-parser';

const root = fileURLToPath(new URL('..', import.meta.url));
const FILE_TIMEOUT_S = 600;
/** Time for tap to say which test hung. It cannot if the file blocks its event loop. */
const GRACE_S = 15;

const total = { passed: 0, failed: 0, skipped: 0 };
const failures = [];
const summary = ({ passed, failed, skipped }) => `${passed} passed, ${failed} failed, ${skipped} skipped`;

/**
 * Counts the tests under a point of TAP, whose `subtest` holds the points inside it. A test is a subtest
 * with none of its own, so that a loop of a thousand assertions counts once.
 */
function tally(point, path, counts) {
  const names = [...path, point.name].filter(Boolean);
  const inner = point.subtest ?? [];
  const isTest = (child) => child.subtest || child.skip || child.todo;
  const failedBefore = counts.failed;
  for (const test of inner.filter(isTest)) tally(test, names, counts);
  const broken = inner.filter((child) => !isTest(child) && !child.ok);
  const excuse = point.skip || point.todo;

  if (excuse && !process.env.HAWSER_TEST_NO_SKIPS) {
    counts.skipped++;
    console.log(`skip  ${names.join(' > ')}: ${excuse}`);
  } else if (excuse || broken.length > 0 || (!point.ok && counts.failed === failedBefore)) {
    counts.failed++;
    const details = Parser.stringify(
      (broken.length > 0 ? broken : [point]).map((child) => ['assert', child]),
    );
    failures.push(`FAIL  ${names.join(' > ')}\n${details}`);
  } else if (!inner.some(isTest)) {
    counts.passed++;
  }
}

/** Calls back with each point of a parser's own level. */
function onPoints(parser, take) {
  let subtest;
  parser.on('child', (child) => {
    const points = (subtest = []);
    onPoints(child, (point) => points.push(point));
  });
  parser.on('assert', ({ ok, id, name, skip, todo, diag, time }) => {
    take({ ok, id, name, skip, todo, diag, time, subtest });
    subtest = undefined;
  });
}

/**
 * Runs a file in plain Node, and gives it as a point. tap's own runner would add module loaders to the file and,
 * whatever NODE_OPTIONS a test sets, to every rank that it starts, which more than doubles the cost of a job.
 */
async function runFile(file) {
  const child = spawn(process.execPath, [file], {
    cwd: root,
    stdio: ['ignore', 'pipe', 'inherit'],
    // No test needs TLS, and reading certificates doubles the start-up of every rank.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, TAP_TIMEOUT: FILE_TIMEOUT_S },
  });
  const timer = setTimeout(
    () => {
      child.kill('SIGKILL');
      child.stdout.destroy();
    },
    (FILE_TIMEOUT_S + GRACE_S) * 1000,
  );
  const parser = new Parser();
  const subtest = [];
  onPoints(parser, (point) => subtest.push(point));
  child.stdout.setEncoding('utf8').on('data', (text) => parser.write(text));
  const [status, signal] = await once(child, 'close');
  clearTimeout(timer);
  parser.end();

  const { plan, count } = parser.results;
  const ok = status === 0 && parser.results.ok;
  const skip = ok && plan.skipAll && (plan.skipReason || true);
  return {
    ok,
    name: relative(root, file),
    skip,
    diag: { status, signal, planned: plan.end, count },
    subtest,
  };
}

async function runAndReport(file) {
  const start = performance.now();
  const point = await runFile(file);
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const counts = { passed: 0, failed: 0, skipped: 0 };
  tally(point, [], counts);
  for (const key of Object.keys(total)) total[key] += counts[key];
  console.log(`${counts.failed > 0 ? 'FAIL' : 'ok  '}  ${point.name}: ${summary(counts)} (${seconds} s)`);
}

function testsIn(path) {
  if (!statSync(path).isDirectory()) return [resolve(path)];
  const tests = readdirSync(path, { recursive: true }).filter((file) => file.endsWith('.test.js'));
  if (tests.length === 0) throw new Error(`there are no tests in ${path}`);
  return tests.sort().map((file) => resolve(path, file));
}

/** Runs `width` files at a time, each from the first queue that has any. */
function drain(width, ...queues) {
  const next = () => queues.find((queue) => queue.length > 0)?.shift();
  const lane = async () => {
    for (let file = next(); file; file = next()) await runAndReport(file);
  };
  return Promise.all(Array.from({ length: width }, lane));
}

const paths = process.argv.length > 2 ? process.argv.slice(2) : [join(root, 'test')];
const files = [...new Set(paths.flatMap(testsIn))];
const emulated = files.filter((file) => readFileSync(file, 'utf8').includes('/soft-roce.js'));
const native = files.filter((file) => !emulated.includes(file));
// Many files mostly wait, so there is a lane more than there are CPUs. Those that boot guests are the longest and
// keep two CPUs busy, so they have two of the lanes from the start.
await Promise.all([
  drain(1, emulated).then(() => drain(2, native)),
  drain(availableParallelism() - 1, native, emulated),
]);

for (const failure of failures) console.log(`\n${failure}`);
console.log(`\n${summary(total)}`);
process.exitCode = total.failed > 0 ? 1 : 0;
