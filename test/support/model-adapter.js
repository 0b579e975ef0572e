// The model adapter: a stand-in for libibverbs that moves bytes between local processes at native speed.
//
//   t.test('name', { skip: skipModel() }, async (t) => {
//     const model = modelAdapter(t, { hosts: 2, devices: 2, profile: 'mlx5-ib', timeoutDivisor: 10 });
//     const result = await model.hawser(['run', '-n', '2', '--btl', 'verbs', program]);
//     t.equal(model.counts({ rank: 0 }).registrations, 2);
//   });
//
// RUNNING. `start`, `run`, `hawser`, `shell` and `rdmaPackets` are as on soft-RoCE's machine. Rank r of a Node job is
// on host r modulo the count of hosts; the option `hosts: ['a', 'a', 'b']` of a call gives another list to go
// round. Any other process is on the first of the list. `environment(hosts)` has the variables that do this. To
// Hawser they are still one host, so say `--btl verbs`.
//
// MISUSE is printed on stderr as "model adapter: ...", counted, and answered as an adapter would; where a real call
// would hang, it aborts. Any misuse fails the test at its end, unless the description has `allowMisuse: true`.
//
// DESCRIBING. `hosts` is a count (named a, b, ..., or past 26 h0, h1, ...) or { NAME: options }. `devices` and `ports` are
// each a count or a list of options. All default to 1. An option holds for everything below where it is given:
//
//   { quirks: ['noSrq'], hosts: { a: { devices: [{ name: 'mlx5_1', fabric: 'x', numa: 1 }, { up: false }] }, b: {} } }
//
//   profile          plain, mlx5-ib, mlx5-roce, bnxt_re or irdma: see PROFILES
//   quirks           names from the list below
//   name             of a device; by default model0, model1, ..., or mlx5_0 and so on by profile
//   link             'infiniband' or 'roce'
//   fabric           any name; packets pass only between ports with the same
//   up, lid, mtu, width, speed, grhRequired    width and speed are verbs' codes: 2 and 64 are 4x HDR, and 256 is XDR
//   gids             [{ address, type: 'infiniband' | 'v1' | 'v2' }, or null for a hole]
//   interface        the real network interface that RoCE GIDs name; lo
//   pkeys            up to 16; [0xffff]
//   pci, numa        'pci0000:00/0000:00:01.0/0000:01:00.0' and 0. At the top, `nodes: ['0', '1']` has each node's CPUs
//   maxInline, maxReads, maxCqe, maxQueueDepth, maxMessage    the device's limits
//   lockLimit        bytes that a process may pin. RLIMIT_MEMLOCK holds too, without CAP_IPC_LOCK: see `withLockLimit`
//   timeoutDivisor   divides the ack timeout. A lost request is sent again after each, and fails after retry_cnt + 1
//   ...COSTS         registrationNs and registrationPsPerByte, spent on the caller's CPU; latencyNs (one way) and
//                    wireGbits, which only delay completions. All are 0 by default
//
//   Quirk            Its options, which can also be given alone
//   limitedPkey      pkeys: index 0 is a limited member, and index 1 + the host's place is the full member 0x8012
//   trafficClass     link: 'roce', trafficClass: 106. Other classes are dropped. It is in tc/PORT/traffic_class
//   serviceLevel     serviceLevel: 3. Other levels are dropped
//   separateFabrics  fabric: each host's nth port is on the nth fabric, with the same subnet prefix and LIDs
//   noResizeCq       resizeCq: false
//   lateFlush        lateFlushMs: 100. A queue pair in error keeps a shared buffer that long, then flushes it, then
//                    raises LAST_WQE_REACHED. Destroying it sooner loses the buffer
//   reusedKeys       reuseKeys: true. A freed key is the next one issued. See `holdWrites`
//   noSrq            srq: false
//   noAtomics        atomicOps: false. Otherwise they are atomic among the requests to one device, and not with its CPU
//   falseWindows     windows: false, with the flag still set. noWindows has windowsFlag: false too
//   noEmptyMessages  emptyMessages: false. ibv_post_send gives EINVAL
//   smallSwitch      largestPacket: 1024. Larger packets are dropped
//   lockedQueues     sendQueueBytes, cqBytes and srqBytes: 32 KiB each, of locked memory
//   largePages       pageBytes: 64 KiB, in which registrations are charged. page_size_cap shows it
//
// CHANGING AND COUNTING. These are synchronous, and work in a rank too, on `currentFabric()`. A place is '*', 'a',
// 'mlx5_0', 'a/mlx5_0' or 'a/mlx5_0:1'.
//
//   down(place), up(place)            with port events
//   cut(from, to), mend(from, to)     silently, both ways; each place defaults to '*'
//   stall(ms, from, to)               a cut that mends itself
//   holdWrites(place, leastBytes), releaseWrites(place)    RDMA writes posted there wait, and so does all behind them;
//                                     their keys are looked up when they land
//   set(place, options)               any option in DEFAULTS
//   counts({ pid, rank, where })      sums over the processes, and with `where` the devices, that match
//   processes()                       [{ pid, rank, ...counts }]
//
// Counts outlive their process, and add up over a fabric's jobs:
//
//   calls.post_send, calls.reg_mr, ...    every call, by its name without ibv_
//   sends, sendBytes, inlineSends, inlineSendBytes (part of sends), reads, readBytes, writes, writeBytes, atomics, packets
//   receivesPosted, receives, lostReceives (shared buffers never reported), lateFlushes, wakeUps (completion events)
//   notReady, retriesExceeded, remoteAccessErrors, heldWrites, refusedEmpty    at the requester, as are these:
//   droppedByLink, droppedByAddress, droppedByPkey, droppedByClass, droppedBySize, droppedByPeer (dead or not connected)
//   registrations, registeredBytes, relaxedRegistrations, reusedKeys, pinnedBytes, queuePairs, unsupported
//   mostPinnedBytes, misuses, and last: { pkeyIndex, serviceLevel, trafficClass, timeout, retryCount, rnrRetry, mtu }
//                                     of a process, so not with `where`. The kernel's VmPin stays 0
//   copiedBytes, copyNs, pausedNs     the model's copies by system call, their CPU time, and the time for which they
//                                     stopped the wire's clock. Subtract the sum of pausedNs from a timing
//
// UNLIKE AN ADAPTER, it has only RC queue pairs; copies inside ibv_post_send; puts a send of up to 8 KiB in its buffer
// when the completion is polled; follows addresses, not pages, if registered memory is remapped; and retries from a
// thread of the requester, so a stopped process retries nothing. One stopped in mid-copy holds up its peer's
// ibv_dereg_mr and ibv_destroy_qp.
import { existsSync } from 'node:fs';
import { Fabric, makeFabric } from '../model-adapter/fabric.js';
import { cli, root, skipUnless, start } from './run.js';

export { buildProgram } from '../model-adapter/build.js';
export { COSTS, DEFAULTS, PROFILES, QUIRKS } from '../model-adapter/settings.js';

/** For tap's `skip` option. */
export const skipModel = () =>
  skipUnless(existsSync('/usr/include/infiniband/verbs.h'), 'needs libibverbs-dev');

/** The start of a command that runs under a real locked-memory limit, even as root. */
export const withLockLimit = (soft, hard = soft) => [
  ...['prlimit', `--memlock=${soft}:${hard}`],
  ...(process.getuid() === 0 ? ['setpriv', '--bounding-set=-ipc_lock', '--inh-caps=-ipc_lock'] : []),
];

/** In a process that runs on the model, its fabric. Elsewhere, undefined. */
export const currentFabric = () =>
  process.env.MODEL_ADAPTER ? new Fabric(process.env.MODEL_ADAPTER) : undefined;

class Model extends Fabric {
  constructor(description) {
    const { folder, remove } = makeFabric(description);
    super(folder);
    this.close = remove;
  }

  environment(hosts = this.hosts) {
    return {
      LD_LIBRARY_PATH: [this.built, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':'),
      MODEL_ADAPTER: this.folder,
      MODEL_ADAPTER_HOSTS: hosts.join(','),
      SYSFS_PATH: hosts.map((host) => this.sysfs(host))[0],
      NODE_OPTIONS: `--require ${JSON.stringify(`${root}test/model-adapter/choose-host.cjs`)}`,
    };
  }

  start(command, args, { hosts, env, ...options } = {}) {
    const own = this.environment(hosts);
    const NODE_OPTIONS = `${own.NODE_OPTIONS} ${env?.NODE_OPTIONS ?? ''}`;
    return start(command, args, { ...options, env: { ...own, ...env, NODE_OPTIONS } });
  }

  run(command, args, options) {
    return this.start(command, args, options).finished;
  }

  hawser(args, options) {
    return this.run(process.execPath, [cli, ...args], options);
  }

  async shell(script) {
    const { status, stdout, stderr } = await this.run('sh', ['-ec', script]);
    if (status !== 0) throw new Error(`"${script}" ended with status ${status}: ${stderr}`);
    return stdout;
  }

  async rdmaPackets() {
    return this.counts().packets;
  }
}

/** A fabric for a benchmark, until its `close()` or the end of this process. */
export const openModel = (description = {}) => new Model(description);

/** A fabric until the test `t` ends. */
export function modelAdapter(t, { allowMisuse = false, ...description } = {}) {
  const model = openModel(description);
  t.teardown(() => {
    const { misuses } = model.counts();
    model.close();
    if (misuses > 0 && !allowMisuse)
      throw new Error(`the model adapter was misused ${misuses} times: see stderr`);
  });
  return model;
}
