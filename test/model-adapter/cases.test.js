// The model adapter against the C programs in cases/, and the well-behaved ones against soft-RoCE too.
import { execFileSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import t from 'tap';
import { buildProgram, modelAdapter, skipModel, withLockLimit } from '../support/model-adapter.js';
import { root } from '../support/run.js';
import { skipGuests, softRoceGuest } from '../support/soft-roce.js';

const KIB = 1024;
const program = () => buildProgram(`${root}test/model-adapter/cases`);
const casesOf = (kind) =>
  execFileSync(program(), { encoding: 'utf8' }).match(new RegExp(`^(${kind})_.*`, 'gm'));

/** Runs a case, and makes the calls that it asks for. */
function runCase(model, name, prefix = []) {
  const [command, ...args] = [...prefix, program(), name];
  const { child, finished } = model.start(command, args, { input: null });
  createInterface(child.stdout).on('line', (line) => {
    const [method, ...values] = JSON.parse(line);
    model[method](...values);
    child.stdin.write('\n');
  });
  return finished;
}

/** What the model says of each case, line by line. */
const MISUSES = {
  misuse_of_local_keys: [
    'not registered',
    'outside',
    'does not allow',
    'another protection domain',
    'unmapped',
  ],
  misuse_of_registration: ['need IBV_ACCESS_LOCAL_WRITE', 'not mapped'],
  misuse_of_locked_memory: ['past the locked-memory limit of 1572864'],
  misuse_of_states_and_masks: [
    'is in state RESET',
    'no step leads from RESET to RTS',
    'lacks 0x20 ',
    'must not have 0x200',
    'is in state INIT',
    'more outstanding reads',
  ],
  misuse_of_work_queues: ['65 inline bytes', 'send queue of 16 is overrun', 'receive queue of 16 is overrun'],
  misuse_of_completion_queues: ['of 2 entries is overrun', 'of 2 entries is overrun'],
  misuse_of_receive_buffers: ['7 bytes is too short for 8', 'when a message came: the key is not registered'],
  misuse_of_reads_and_packet_sizes: ['too many outstanding reads', 'path MTUs of 4096 and 1024'],
  misuse_of_objects_in_use: [
    'dereg_mr',
    'destroy_srq',
    'destroy_cq',
    'comp_channel',
    'dealloc_pd',
    'close_device',
  ],
  misuse_of_completion_events: ['ibv_destroy_cq: an event is not acknowledged'],
  misuse_of_asynchronous_events: ['ibv_destroy_qp: an event is not acknowledged'],
};

const quirk = (...quirks) => ({ quirks, timeoutDivisor: 100 });
/** Each case's fabric, and the counts that show that it fired. A request is tried 8 times. */
const FAULTS = {
  quirk_limited_pkey: [quirk('limitedPkey'), { droppedByPkey: 16, sends: 1, last: { pkeyIndex: 1 } }],
  quirk_traffic_class: [quirk('trafficClass'), { droppedByClass: 8, last: { trafficClass: 106 } }],
  quirk_service_level: [
    quirk('serviceLevel'),
    { droppedByClass: 8, retriesExceeded: 1, last: { serviceLevel: 3, timeout: 14, retryCount: 6 } },
  ],
  quirk_separate_fabrics: [quirk('separateFabrics'), { droppedByAddress: 8 }],
  quirk_small_switch: [quirk('smallSwitch'), { droppedBySize: 8, packets: 99, sendBytes: 101_024 }],
  quirk_no_resize_cq: [quirk('noResizeCq'), { unsupported: 1, calls: { resize_cq: 1 } }],
  quirk_no_srq: [quirk('noSrq'), { unsupported: 1 }],
  quirk_false_windows: [quirk('falseWindows'), { unsupported: 1 }],
  quirk_no_windows: [quirk('noWindows'), { unsupported: 1 }],
  quirk_no_empty_messages: [quirk('noEmptyMessages'), { refusedEmpty: 2 }],
  quirk_late_flush: [quirk('lateFlush'), { lateFlushes: 2, lostReceives: 1, queuePairs: 6 }],
  quirk_reused_keys: [quirk('reusedKeys'), { heldWrites: 1, reusedKeys: 1, writes: 1 }],
  quirk_locked_memory: [
    quirk('lockedQueues', 'largePages'),
    { pinnedBytes: (3 * 32 + 2 * 64) * KIB, registrations: 2, relaxedRegistrations: 1 },
  ],
  fault_late_write_finds_its_key_gone: [{}, { heldWrites: 1, remoteAccessErrors: 1, writes: 0 }],
  fault_read_passes_the_end_of_a_window: [{}, { remoteAccessErrors: 1, reads: 1 }],
  fault_mended_path_loses_nothing: [{}, { droppedByLink: /^[1-8]$/, receives: 1 }],
  fault_stall_ends_by_itself: [{}, { retriesExceeded: 0, receives: 1 }],
  fault_port_goes_down_and_up: [quirk(), { droppedByLink: 8, retriesExceeded: 1 }],
  fault_sender_is_killed_in_mid_stream: [{}, { receives: /^20\d\d$/ }],
  costs_delay_completions: [
    { registrationNs: 50e6, latencyNs: 100e6, wireGbits: 1 },
    { reads: 4, readBytes: 4e6, copiedBytes: 4e6, wakeUps: 2, copyNs: /^[1-9]/, pausedNs: /^[1-9]/ },
  ],
};

t.test('on the model', { skip: skipModel() }, async (t) => {
  for (const name of casesOf('any')) {
    await t.test(name, async (t) => {
      t.has(await runCase(modelAdapter(t, { devices: 2 }), name), { status: 0, stderr: '' });
    });
  }

  for (const name of casesOf('misuse')) {
    await t.test(name, async (t) => {
      const lockLimit = name.endsWith('locked_memory') ? 1536 * KIB : 0;
      const model = modelAdapter(t, { devices: 2, allowMisuse: true, lockLimit });
      const { status, signal, stderr } = await runCase(model, name);
      t.equal(signal ?? status, name.endsWith('events') ? 'SIGABRT' : 0, 'it ends as expected', { stderr });
      t.match(stderr.split('\n'), MISUSES[name]);
      t.equal(model.counts().misuses, MISUSES[name].length);
    });
  }

  await t.test('the real locked-memory limit holds too', async (t) => {
    const model = modelAdapter(t, { allowMisuse: true });
    const result = await runCase(model, 'misuse_of_locked_memory', withLockLimit(1536 * KIB));
    t.match(result, { status: 0, stderr: MISUSES.misuse_of_locked_memory[0] });
    t.equal(model.counts().mostPinnedBytes, 1536 * KIB);
  });

  for (const name of casesOf('quirk|fault|costs')) {
    await t.test(name, async (t) => {
      const [description, counts] = FAULTS[name];
      const model = modelAdapter(t, { devices: 2, ...description });
      t.has(await runCase(model, name), { status: 0, stderr: '' });
      t.match(model.counts(), counts);
    });
  }
});

t.test('on soft-RoCE', { skip: skipModel() || skipGuests() }, async (t) => {
  const guest = await softRoceGuest(t);
  for (const name of casesOf('any')) {
    await t.test(name, async (t) => t.has(await guest.run(program(), [name]), { status: 0, stderr: '' }));
  }
});
