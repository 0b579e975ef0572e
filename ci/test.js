// Runs tap on the given files, or on all. Prints a line for each file, then every failure, then the totals.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Parser } from 'tap-parser';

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

const parser = new Parser();
onPoints(parser, (file) => {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  tally(file, [], counts);
  for (const key of Object.keys(total)) total[key] += counts[key];
  const seconds = ((file.time ?? 0) / 1000).toFixed(1);
  console.log(`${counts.failed > 0 ? 'FAIL' : 'ok  '}  ${file.name}: ${summary(counts)} (${seconds} s)`);
});

/** Given a folder, tap would also run the programs and support files in it. */
function testsIn(argument) {
  if (!statSync(argument, { throwIfNoEntry: false })?.isDirectory()) return [argument];
  const tests = readdirSync(argument, { recursive: true }).filter((file) => file.endsWith('.test.js'));
  if (tests.length === 0) throw new Error(`there are no tests in ${argument}`);
  return tests.map((file) => join(argument, file));
}

const tap = fileURLToPath(new URL('../node_modules/.bin/tap', import.meta.url));
const runner = spawn(process.execPath, [tap, '--reporter=tap', ...process.argv.slice(2).flatMap(testsIn)], {
  stdio: ['ignore', 'pipe', 'inherit'],
  // No test needs TLS, and reading certificates doubles the start-up of every rank.
  env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined },
});
runner.stdout.setEncoding('utf8').pipe(parser);
const [status] = await once(runner, 'close');

if (status !== 0 && total.failed === 0) {
  total.failed++;
  failures.push(`FAIL  tap itself ended with status ${status}`);
}
for (const failure of failures) console.log(`\n${failure}`);
console.log(`\n${summary(total)}`);
process.exitCode = total.failed > 0 ? 1 : 0;
