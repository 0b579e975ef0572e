import { Argument, type Command, Option } from 'commander';
import { packagePath } from '../base/package.js';
import { HawserError } from '../base/errors.js';
import { type BenchOptions, type Synchronisation, SYNCHRONISATIONS } from '../bench/benchmark.js';
import { benchmarks, doubling, isForTwoRanks, STARTUP, whyNotOn } from '../bench/catalogue.js';
import { ELEMENT_TYPES, type TypeName } from '../bench/pattern.js';
import { bytes, integer, list, seconds } from '../settings/setting.js';
import { flagOf, settingsTable, variableOf } from '../settings/table.js';
import { isModuleFlag } from './module-flags.js';
import { checked } from './run-flags.js';
import { addRunOptions, runJob, type RunOptions } from './run.js';

interface Flags extends RunOptions {
  readonly messageSize?: { min?: number; max?: number };
  readonly sizes?: number[];
  readonly iterations?: number;
  readonly warmup?: number;
  readonly time?: number;
  readonly jit: number;
  readonly windowSize: number;
  readonly numTestCalls: number;
  readonly syncOption?: Synchronisation;
  readonly type?: TypeName[];
  readonly form: BenchOptions['form'];
}

const OSU_TYPES = ['mpi_char', 'mpi_int', 'mpi_float'];

const size = bytes(0, 2 ** 31);

function sizeRange(text: string): Flags['messageSize'] {
  const [max, min, extra] = text.split(':').reverse();
  if (extra !== undefined || !(min || max)) throw new Error('expected MAX or MIN:MAX, such as 8:64K');
  return { min: min ? size(min) : undefined, max: max ? size(max) : undefined };
}

function typeList(text: string): TypeName[] {
  const types = list(text.toLowerCase()).flatMap((name) => (name === 'all' ? OSU_TYPES : [name]));
  if (types.every((name): name is TypeName => Object.hasOwn(ELEMENT_TYPES, name))) return [...new Set(types)];
  throw new Error(`expected all, or some of ${Object.keys(ELEMENT_TYPES).join(', ')}`);
}

export function addBenchCommand(program: Command): void {
  const command = addRunOptions(program.command('bench'))
    .description("measure speed, with the OSU Micro-Benchmarks' flags and rows")
    .addArgument(new Argument('<NAME>', 'the benchmark').choices([...Object.keys(benchmarks), STARTUP]));
  // These letters have OSU's meanings here.
  for (const option of command.options.filter(({ short }) => short === '-x' || short === '-f')) {
    option.flags = option.flags.replace(`${option.short}, `, '');
    option.short = undefined;
  }
  const sizes = new Option('--sizes <LIST>', 'these sizes, in place of a range');
  const time = new Option('--time <SECONDS>', 'measure each size for about this long');
  command
    .optionsGroup('Benchmark:')
    .option('-m, --message-size <[MIN:]MAX>', 'sizes, doubling from MIN to MAX bytes', checked(sizeRange))
    .addOption(sizes.argParser(checked((text) => list(text).map(size))).conflicts('messageSize'))
    .option(
      '-T, --type <LIST>',
      `element types: ${Object.keys(ELEMENT_TYPES).join(', ')}, or all for the first three`,
      checked(typeList),
    )
    .option('-i, --iterations <N>', 'timed iterations for each size', checked(integer(1, 10 ** 9)))
    .addOption(time.argParser(checked(seconds)).conflicts('iterations'))
    .option('-x, --warmup <N>', 'untimed iterations for each size', checked(integer(0, 10 ** 9)))
    .option(
      '--jit <MS>',
      'first run each size this long for the compiler; the first, ten times as long',
      checked(integer(0, 10 ** 6)),
      100,
    )
    .option(
      '-W, --window-size <N>',
      'messages or accesses in flight in the bandwidth tests',
      checked(integer(1, 10 ** 6)),
      64,
    )
    .option(
      '-t, --num-test-calls <N>',
      'tests of a non-blocking collective during the computation',
      checked(integer(0, 10 ** 6)),
      0,
    )
    .addOption(
      new Option(
        '-s, --sync-option <SYNC>',
        'what completes a one-sided access (default: flush; put_bibw: fence)',
      ).choices(SYNCHRONISATIONS),
    )
    .addOption(
      new Option('--form <FORM>', 'the calls to use').choices(['blocking', 'promise']).default('blocking'),
    )
    .option('-c, --validation', 'check every byte that arrives, outside the timed part')
    .option('-z, --percentiles', 'time each iteration, and add the 50th, 90th and 99th percentiles')
    .option('-f, --full', "add a collective's fastest and slowest rank, and a non-blocking one's phases")
    .option('--json', 'print one JSON object')
    .action(async (name: string, flags: Flags) => {
      const options = optionsOf(name, flags);
      process.exitCode = await (isRank() ? joinJob(options, flags, command) : startJob(options, flags));
    });
}

function refuse(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', problem);
}

function sizesOf(name: string, type: TypeName, flags: Flags): number[] {
  const range = benchmarks[name]?.sizes;
  const elementBytes = ELEMENT_TYPES[type].BYTES_PER_ELEMENT;
  if (range === undefined) return [0];
  if (benchmarks[name].oneElement) return [elementBytes];
  const { min = range[0], max = Math.max(range[1], min) } = flags.messageSize ?? {};
  const sizes = flags.sizes ?? doubling(min, max, elementBytes);
  if (sizes.length === 0)
    refuse(`-m leaves ${name} no size from ${Math.max(min, elementBytes)} to ${max} bytes`);
  const odd = sizes.find((bytes) => bytes % elementBytes !== 0);
  if (odd !== undefined)
    refuse(`${name} on ${type} needs sizes that are multiples of ${elementBytes} bytes, not ${odd}`);
  return sizes;
}

function optionsOf(name: string, flags: Flags): BenchOptions {
  const { sizes, type = 'mpi_char', access, bothWays } = benchmarks[name] ?? {};
  if (flags.syncOption !== undefined && access === undefined)
    refuse(`-s is for one-sided benchmarks, and ${name} is not one`);
  const types = (sizes && flags.type) ?? [type];
  return {
    name,
    series: types.map((type) => ({ type, sizes: sizesOf(name, type, flags) })),
    iterations: flags.iterations,
    warmup: flags.warmup,
    seconds: flags.time,
    jitMs: flags.jit,
    window: flags.windowSize,
    testCalls: flags.numTestCalls,
    sync: access && (flags.syncOption ?? (bothWays ? 'fence' : 'flush')),
    form: flags.form,
    validation: flags.validation === true,
    percentiles: flags.percentiles === true,
    full: flags.full === true,
    json: flags.json === true,
  };
}

/** Whether a launcher started this process. */
function isRank(): boolean {
  const { HAWSER_LINK, PMI_FD, PMI_PORT, PMIX_NAMESPACE, SLURM_STEP_NUM_TASKS } = process.env;
  return Boolean(HAWSER_LINK || PMI_FD || PMI_PORT || PMIX_NAMESPACE) || Number(SLURM_STEP_NUM_TASKS) > 1;
}

function startJob(options: BenchOptions, flags: Flags): Promise<number> {
  const np = flags.np ?? (isForTwoRanks(options.name) ? 2 : undefined);
  const refusal = np === undefined ? undefined : whyNotOn(options.name, np);
  if (refusal !== undefined) refuse(refusal);
  const program = packagePath('dist/lib/bench/rank.js');
  return runJob({ ...flags, np }, [program, JSON.stringify(options)]);
}

async function joinJob(options: BenchOptions, flags: Flags, command: Command): Promise<number> {
  for (const option of command.options) {
    const key = option.attributeName();
    if (flags[key] === undefined || option.helpGroupHeading === 'Benchmark:') continue;
    if (!(key in settingsTable || isModuleFlag(option)))
      refuse(`this job has started already: give ${flagOf(key)} to its launcher`);
    process.env[variableOf(key)] = flags[key] === true ? '1' : String(flags[key]);
  }
  return (await import('../bench/run.js')).runBenchmark(options);
}
