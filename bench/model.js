// Hawser beside a C program that makes the same verbs calls with no protocol, on the model adapter.
import { buildProgram, COSTS, openModel } from '../test/support/model-adapter.js';
import { root } from './commands.js';
import { runCases } from './page.js';
import { interleave, median } from './rounds.js';
import { comparisonLine, comparisonTable, short } from './table.js';

const MIB = 2 ** 20;
const ROUNDS = 5;
/** More than the CPU's caches hold. */
const COLD_ARRAYS = 128;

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

async function long(id, label, arrays) {
  const run = (form, ...flags) => hawser(COSTS, ['pingpong', form, MIB, arrays], ...flags);
  const contenders = {
    ...inBothForms(label, run),
    [`${label}, \`--verbs-checksum 0\``]: () => run('blocking', '--verbs-checksum', 0),
  };
  const { lines, ours } = await compare(id, contenders, () => raw(COSTS, 'read', '--arrays', arrays));
  const middle = (key) => median(ours[`${label}, blocking`].map((result) => result[key]));
  const asleep = await run('blocking', '--spin', 0);
  const counted = [
    `${middle('sends').toFixed(2)} sends of ${short(middle('sendBytes'))} B in all`,
    `${middle('reads').toFixed(1)} reads`,
    `${middle('registrations').toFixed(2)} registrations`,
  ];
  return [
    ...lines,
    [`${label}, counted`, counted.join(', '), '', ''],
    [`${label}, the model's copying`, `${short(middle('pausedNs') / 1e3)} µs`, '', ''],
    [`${label}, both ranks' own CPU time`, `${short(asleep.cpuUs - asleep.copyNs / 1e3)} µs`, '', ''],
  ];
}

await runCases(
  'model',
  {
    latency,
    rate,
    long: (id) => long(id, '1 MiB', 1),
    cold: (id) => long(id, '1 MiB out of cache', COLD_ARRAYS),
  },
  comparisonTable,
);
