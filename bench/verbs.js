// Hawser beside perftest, on one link between two soft-RoCE guests. The figures are emulated, so only ratios mean anything.
import { softRocePair } from '../test/support/soft-roce.js';
import { runCases } from './page.js';
import { interleave } from './rounds.js';
import { comparisonLine, comparisonTable } from './table.js';

const MIB = 2 ** 20;
const WINDOW = 8;
/** Emulation is slow enough that shorter turns hold too few messages, and V8 takes seconds to warm up. */
const TURN_SECONDS = 3;
const ROUNDS = 5;
const PERFTEST_PORT = 18515;
const IPV4_GID = 1;

/** The one row that `hawser bench` gives. */
async function hawser({ a }, name, size, ...more) {
  const job = [
    '--host',
    'a,b',
    '--rsh',
    'guest-rsh',
    '--host-timeout',
    300,
    '--btl',
    'verbs',
    '--iface',
    'rxe0',
  ];
  const args = ['bench', name, ...job, '--sizes', size, '--time', TURN_SECONDS, '--json', ...more];
  const { status, stdout, stderr } = await a.hawser(args.map(String));
  if (status !== 0) throw new Error(`hawser bench ${name} failed: ${stderr}`);
  return JSON.parse(stdout).rows[0];
}

/** The numbers in perftest's one row. */
async function perftest({ a, b }, program, size, flags) {
  const command = `${program} -d rxe0 -x ${IPV4_GID} -p ${PERFTEST_PORT} -F -s ${size} ${flags}`;
  const listening = b.shell(`until ss -Hltn sport = ${PERFTEST_PORT} | grep -q .; do sleep 0.2; done`);
  const [, text] = await Promise.all([b.shell(command), listening.then(() => a.shell(`${command} b`))]);
  return new RegExp(`^ *${size} .*`, 'm').exec(text)[0].trim().split(/\s+/).map(Number);
}

async function latency(id, scope) {
  const guests = await softRocePair(scope);
  const ours =
    (...flags) =>
    async () =>
      (await hawser(guests, 'latency', 8, '--jit', 3000, ...flags)).latencyUs;
  const contenders = {
    polling: ours(),
    // Two guests that poll leave a small host no CPU for the emulator's own threads.
    sleeping: ours('--spin', 0),
    // The mean, as Hawser's is.
    ib_send_lat: async () => (await perftest(guests, 'ib_send_lat', 8, '-n 4000'))[5],
  };
  const { polling, sleeping, ib_send_lat } = await interleave(id, contenders, ROUNDS);
  return [
    comparisonLine({ label: '8 B latency', unit: 'µs' }, { polling, ib_send_lat }),
    comparisonLine({ label: '8 B latency, `--spin 0`', unit: 'µs' }, { sleeping, ib_send_lat }),
  ];
}

async function stream(id, scope) {
  const guests = await softRocePair(scope);
  const contenders = {
    Hawser: async () => (await hawser(guests, 'bw', MIB, '-W', WINDOW, '--jit', 500)).bandwidthMBps,
    // perftest's MB is 2^20 bytes.
    ib_write_bw: async () =>
      ((await perftest(guests, 'ib_write_bw', MIB, `-t ${WINDOW} -n ${8 * WINDOW}`))[3] * MIB) / 1e6,
  };
  return [
    comparisonLine({ label: '1 MiB stream, CRC on', unit: 'MB/s' }, await interleave(id, contenders, ROUNDS)),
  ];
}

await runCases('verbs', { latency, stream }, comparisonTable);
