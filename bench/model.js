// Hawser beside a C program that makes the same verbs calls with no protocol, on the model adapter.
import { buildProgram, COSTS, openModel } from '../test/support/model-adapter.js';
import { root } from './commands.js';
import { runCases } from './page.js';
import { interleave, median } from './rounds.js';
import { comparisonLine, comparisonTable, short } from './table.js';

const MIB = 2 ** 20;
const ROUNDS = 5;
/** More than the CPU's caches hold. */
const MANY_ARRAYS = 128;
const COLD_STEPS = 500;
const TRUSTING = ['--verbs-checksum', 0];

async function onModel(costs, run) {
  const model = openModel({ hosts: 2, ...costs });
  try {
    const { status, stdout, stderr } = await run(model);
    if (status !== 0) throw new Error(stderr);
    return { counts: model.counts(), ...JSON.parse(stdout) };
  } finally {
    model.close();
  }
}

/** An adapter copies on no CPU, so the time that the model takes to is left out. */
async function hawser(costs, words, ...flags) {
  const args = ['run', '-n', '2', '--btl', 'verbs', ...flags, `${root}bench/programs/model.js`, ...words];
  const result = await onModel(costs, (model) => model.hawser(args.map(String)));
  return { ...result, us: result.microseconds - result.pausedNs / 1e3 };
}

async function raw(costs, ...args) {
  const program = buildProgram(`${root}bench/model`);
  const result = await onModel(costs, (model) => model.run(program, args.map(String)));
  const { microseconds, messages, warmUpMessages, counts } = result;
  return { us: microseconds - counts.pausedNs / 1e3 / (messages + warmUpMessages) };
}

/** A line for each of Hawser's contenders, which are named by their labels. */
async function compare(id, contenders, peer, { unit = 'µs', figure = ({ us }) => us, byDifference } = {}) {
  const { C, ...ours } = await interleave(id, { ...contenders, C: peer }, ROUNDS);
  const lines = Object.entries(ours).map(([label, results]) =>
    comparisonLine({ label, unit, byDifference }, { Hawser: results.map(figure), C: C.map(figure) }),
  );
  return { lines, ours };
}

const inBothForms = (label, run) =>
  Object.fromEntries(['blocking', 'awaited'].map((form) => [`${label}, ${form}`, () => run(form)]));

async function latency(id) {
  const contenders = inBothForms('8 B one way', (form) => hawser({}, ['pingpong', form, 8, 1]));
  return (await compare(id, contenders, () => raw({}, 'pingpong'), { byDifference: true })).lines;
}

async function rate(id) {
  const contenders = inBothForms('8 B rate', (form) => hawser({}, ['rate', form, 8, 1]));
  const options = { unit: 'million/s', figure: ({ us }) => 1 / us };
  return (await compare(id, contenders, () => raw({}, 'rate'), options)).lines;
}

async function long(id) {
  const run = (costs, form, ...flags) => hawser(costs, ['pingpong', form, MIB, 1], ...flags);
  const contenders = {
    ...inBothForms('1 MiB', (form) => run(COSTS, form)),
    '1 MiB, `--verbs-checksum 0`': () => run(COSTS, 'blocking', ...TRUSTING),
  };
  const { lines, ours } = await compare(id, contenders, () => raw(COSTS, 'read'));
  const middle = (key) => median(ours['1 MiB, blocking'].map((result) => result[key]));
  const unhindered = {
    '1 MiB, no wire': () => run({}, 'blocking'),
    '1 MiB, no wire, `--verbs-checksum 0`': () => run({}, 'blocking', ...TRUSTING),
  };
  const sends = `${middle('sends').toFixed(2)}, of ${short(middle('sendBytes'))} B in all`;
  return [
    ...lines,
    ...(await compare(id, unhindered, () => raw({}, 'read'), { byDifference: true })).lines,
    ['1 MiB: sends', sends, 'C: 2', ''],
    ['1 MiB: reads', middle('reads').toFixed(2), 'C: 1', ''],
    ['1 MiB: registrations', middle('registrations').toFixed(2), 'C: 0', ''],
    ["1 MiB: the model's copying, left out above", `${short(middle('pausedNs') / 1e3)} µs`, '', ''],
  ];
}

async function uncached(id) {
  const run = (form) => hawser(COSTS, ['pingpong', form, MIB, MANY_ARRAYS]);
  const peer = () => raw(COSTS, 'read', '--arrays', MANY_ARRAYS, '--warm-up', 0);
  return (await compare(id, inBothForms('1 MiB out of cache', run), peer)).lines;
}

async function cold(id) {
  const run = (form) => hawser(COSTS, ['pingpong', form, MIB, 1, COLD_STEPS]);
  const peer = () => raw(COSTS, 'read', '--count', COLD_STEPS, '--warm-up', 0);
  return (await compare(id, inBothForms(`1 MiB, first ${COLD_STEPS} round trips`, run), peer)).lines;
}

await runCases('model', { latency, rate, long, uncached, cold }, comparisonTable);
