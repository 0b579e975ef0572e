import { hostname } from 'node:os';
import fc from 'fast-check';
import t from 'tap';
import { cpusFor } from '../../dist/lib/launcher/agent/spawn-rank.js';
import { parseHostList, readHostfile } from '../../dist/lib/launcher/plan/hosts.js';
import { parseMapping } from '../../dist/lib/launcher/plan/mapping.js';
import { placeRanks } from '../../dist/lib/launcher/plan/placement.js';
import { cli, run } from '../support/run.js';
import { file } from './support.js';

/** Each rank's host. A program is `{ count, perHost, hosts }`. */
function place(programs, { env = {}, ...options } = {}) {
  const withHosts = [programs].flat().map(({ hosts, ...rest }) => {
    return { command: ['x'], hosts: hosts && parseHostList(hosts), ...rest };
  });
  return placeRanks({ programs: withHosts, mapBy: 'slot', ...options }, env).ranks.map(({ host }) => host);
}
const map = (...args) =>
  place(...args)
    .map(({ name }) => name)
    .join(' ');

t.test('ranks are placed as mpirun places them', async (t) => {
  t.equal(map({ hosts: 'a:2,b,a' }), 'a a a b');
  t.equal(map({ hosts: 'a:2,b:2', count: 3 }), 'a a b');
  t.equal(map({ hosts: 'a:3,b' }, { mapBy: 'node' }), 'a b a a');
  t.equal(map({ hosts: 'a,b', count: 5 }), 'a a a b b', 'extra ranks are spread evenly');
  t.equal(map({ hosts: 'a,b', count: 5 }, { mapBy: 'node' }), 'a b a b a');
  t.equal(map({ hosts: 'a:4,b', perHost: 2 }), 'a a b b');
  t.equal(map([{ hosts: 'b' }, { hosts: 'a:2,b' }]), 'b a a b');
  t.throws(() => map({ hosts: 'a,b', perHost: 2, count: 5 }), /5 ranks do not fit on 2 host/);
});

t.test('--map-by ppr:N:node counts the ranks of every program', async (t) => {
  const options = { ...parseMapping('ppr:2:node'), hostfile: file(t, 'hosts', 'a slots=4\nb\n') };
  t.equal(map({}, options), 'a a b b');
  t.equal(map({ count: 3 }, options), 'a a b');
  t.equal(map([{ count: 1 }, {}], options), 'a a b b');
  t.throws(() => map({ count: 5 }, options), /5 ranks do not fit on 2 host.* at 2 a host/);
  for (const text of ['', 'ppr:2', 'ppr:2:socket', 'slot:span'])
    t.throws(() => parseMapping(text), /expected slot/);
  for (const text of ['ppr:0:node', 'slot:PE=x']) t.throws(() => parseMapping(text), /whole number/);
});

t.test("a rank is pinned to PE=N cores, or to its Slurm task's CPUs", async (t) => {
  const cores = [0, 1, 2, 3].map((core) => [core, core + 4]);
  const pinned = (options) =>
    place({ hosts: 'a:3' }, options)
      .map(({ binding }, rank) => binding && cpusFor(rank, binding, cores).join(''))
      .join(' ');
  const env = { SLURM_CPUS_PER_TASK: '3' };
  t.equal(pinned({ bindTo: 'core' }), '04 15 26');
  t.equal(pinned(parseMapping('slot:PE=2')), '0415 2637 0415');
  t.equal(pinned({ ...parseMapping('PPR:3:node:pe=1'), env }), '04 15 26');
  t.equal(pinned({ bindTo: 'core', env }), '0415 2637 0415', "Slurm's CPUs are threads");
  t.equal(pinned({ env }).trim(), '');
  t.equal(pinned({ ...parseMapping('slot:PE=2'), bindTo: 'none' }).trim(), '');
});

t.test('programs share the slots of a hostfile, and --host picks from it', async (t) => {
  const hostfile = file(t, 'hosts', 'a slots=2 max_slots=2\nb slots=2 max-slots=3\n');
  t.equal(map([{ count: 1 }, {}], { hostfile }), 'a a b b');
  t.equal(map({ count: 5 }, { hostfile }), 'a a b b b');
  t.equal(map({ hosts: 'b' }, { hostfile }), 'b b');
  t.throws(() => map({ count: 6 }, { hostfile }), /max_slots allows 5/);
  t.throws(() => map({ hosts: 'c' }, { hostfile }), /the host c is not in .*hosts/);
  t.throws(() => map([{}, {}], { hostfile }), /no slot is left/);
});

t.test('every name for this host is one host', async (t) => {
  const hosts = place({ hosts: 'localhost,127.0.0.1,[::1]:2' });
  t.same([hosts.length, new Set(hosts).size, hosts[0].route], [4, 1, 'local']);
});

t.test('hosts and counts come from a Slurm allocation', async (t) => {
  const env = {
    SLURM_JOB_ID: '1',
    SLURM_JOB_NODELIST: 'n[08-10,7],r[1-2]x[3],z',
    SLURM_TASKS_PER_NODE: '2,1(x6)',
  };
  const routes = (options) =>
    place({ count: 3 }, options)
      .map(({ route }) => route)
      .join();
  t.equal(map({}, { env }), 'n08 n08 n09 n10 n7 r1x3 r2x3 z');
  t.equal(routes({ env }), 'srun,srun,srun');
  t.equal(routes({ env: { ...env, SLURMD_NODENAME: 'n08' } }), 'local,local,srun');
  t.equal(routes({ env, rsh: 'ssh' }), 'rsh,rsh,rsh');
  t.throws(() => map({}, { env: { ...env, SLURM_JOB_NODELIST: 'n[1-' } }), /cannot read Slurm's node list/);
  t.throws(() => map({}, { env: { ...env, SLURM_JOB_NODELIST: '-oFlag' } }), /cannot read Slurm's node list/);
  t.throws(() => map({}, { env: { ...env, SLURM_TASKS_PER_NODE: '2' } }), /does not fit the nodes/);
});

t.test('each component of a heterogeneous job has its own nodes, counts and CPUs', async (t) => {
  const env = {
    SLURM_JOB_ID: '1',
    SLURM_HET_SIZE: '2',
    SLURM_JOB_NODELIST: 'a',
    SLURM_CPUS_PER_TASK: '4',
    SLURM_JOB_NODELIST_HET_GROUP_0: 'a',
    SLURM_TASKS_PER_NODE_HET_GROUP_0: '1',
    SLURM_CPUS_PER_TASK_HET_GROUP_0: '4',
    SLURM_JOB_NODELIST_HET_GROUP_1: 'b[1-2]',
    SLURM_TASKS_PER_NODE_HET_GROUP_1: '2,1',
  };
  const ranks = place({}, { env, bindTo: 'core' }).map(({ name, binding }) => `${name}:${binding.count}`);
  t.same(ranks, ['a:4', 'b1:1', 'b1:1', 'b2:1']);
  t.throws(
    () => map({}, { env: { ...env, SLURM_HET_SIZE: '3' } }),
    /SLURM_JOB_NODELIST_HET_GROUP_2 is not set/,
  );
});

t.test('hosts and counts come from PBS, LSF and Grid Engine', async (t) => {
  const [own] = hostname().split('.');
  const here = `${own}.cluster.test`;
  const allocations = {
    PBS: { PBS_NODEFILE: file(t, 'nodes', `${here}\nb.cluster.test\n`.repeat(2) + 'c\n') },
    LSF: { LSB_MCPU_HOSTS: `${here} 2 b.cluster.test 2 c 1 ` },
    'Grid Engine': {
      PE_HOSTFILE: file(
        t,
        'pe',
        `${here} 2 q@a UNDEFINED\nb.cluster.test 2 q@b UNDEFINED\nc 1 q@c UNDEFINED\n`,
      ),
    },
  };
  for (const [system, env] of Object.entries(allocations)) {
    t.equal(map({}, { env }), `${here} ${here} b.cluster.test b.cluster.test c`, system);
    t.same(
      place({ perHost: 1 }, { env }).map(({ route }) => route),
      ['local', 'rsh', 'rsh'],
    );
    t.equal(map({ hosts: 'b:1,c.cluster.test' }, { env }), 'b.cluster.test c');
    t.throws(() => map({ hosts: 'd' }, { env }), new RegExp(`d is not in the ${system} allocation`));
    t.equal(map({}, { env, hostfile: file(t, 'hosts', 'd\n') }), 'd');
    const slurm = { SLURM_JOB_ID: '1', SLURM_JOB_NODELIST: 's', SLURM_TASKS_PER_NODE: '1' };
    t.equal(map({}, { env: { ...env, ...slurm } }), 's');
  }
  t.equal(map({}, { env: { LSB_MCPU_HOSTS: 'a.east 1 a.west 1 10.0.0.1 1' } }), 'a.east a.west 10.0.0.1');
  t.throws(() => map({}, { env: { LSB_MCPU_HOSTS: 'a 2 b' } }), /LSB_MCPU_HOSTS: the slots of b/);
  t.throws(() => map({}, { env: { PBS_NODEFILE: '/no/such' } }), /cannot read PBS_NODEFILE \/no\/such/);
});

t.test('what is too large is refused before it is built, with the limit', async (t) => {
  const slurm = (nodes, tasks = '1') => ({
    env: { SLURM_JOB_ID: '1', SLURM_JOB_NODELIST: nodes, SLURM_TASKS_PER_NODE: tasks },
  });
  const many = (item) => Array(100).fill(item).join();
  for (const nodes of ['n[1-1024]x[1-1025]', `n[${many('1-999999')}]`, many('n[1-999999]')]) {
    t.throws(() => map({}, slurm(nodes)), /has \d+ nodes, over the limit of 1048576/);
  }
  t.throws(() => map({}, slurm('a,b', many(many('1(x999999)')))), /does not fit the nodes/);
  t.throws(() => map({}, slurm('a,b', '99999999999(x2)')), /more than the 1048576/);
  t.throws(() => map({ hosts: many('a:999999') }), /more than the 1048576/);
  t.throws(() => map([{ count: 1 }, { count: 2 ** 20 }]), /1048577 ranks are more than the 1048576/);
  t.throws(() => parseHostList('a:99999999999'), /from 1 to 1048576/);
  t.throws(() => readHostfile('/dev/zero'), /over the limit of 32 MiB/);
  t.throws(() => readHostfile(file(t, 'hosts', 'a\n'.repeat(2 ** 20 + 1))), /limit of 1048576 lines/);
});

t.test('a hostfile may be a pipe, and longer than the pipe holds', async (t) => {
  const script = '"$@" run --dry-run -f <(echo first; yes "# filler" | head -n 20000; echo last) true';
  const { status, stdout } = await run('bash', ['-c', script, 'bash', process.execPath, cli]);
  t.equal(status, 0);
  t.match(stdout, /first[^]*last/);
});

t.test('a hostfile reads the same however it was typed and saved', async (t) => {
  for (const text of [
    'a slots=3\nb\nfd00::7 slots=2\n',
    'a:3\nb:1\n[fd00::7]:2',
    '\ufeff# cluster\r\n\r\n\ta\tslots = 2  # two\r\nb \r\n[fd00::7] Slots=2\r\nA\r\n',
    'a : 3\rb\u00a0cpu=1\r[fd00::7]:2\r',
    'a 3\nb\t1 max_slots=2\nfd00::7 2\n',
    'a np=3\nb\nfd00::7 np=2\n',
    'a 2 all.q@a UNDEFINED\nb 1 all.q@b <NULL>\na 1 long.q@a 0,0:0,1\nfd00::7 2 all.q@c\n',
  ]) {
    t.equal(map({}, { hostfile: file(t, 'hosts', text) }), 'a a a b fd00::7 fd00::7');
  }
});

t.test('a bad hostfile is refused with its name and line', async (t) => {
  for (const [line, words] of [
    ['b slots=0', 'the slots of b must be a whole number from 1'],
    ['b:two', 'not "two"'],
    ['b:', 'not ""'],
    ['-oProxyCommand=x', 'starts with a dash'],
    ['me@-b', 'is not a host name'],
    ['b;ls', 'is not a host name'],
    ['b 4 2', 'cannot read "2"'],
    ['b c', 'cannot read "c"'],
    ['b 0', 'not "0"'],
    ['b:2 4', 'slots is given twice'],
    ['b port=22', 'cannot read "port=22"'],
    ['b:2 slots=3', 'slots is given twice'],
    ['b slots=3 max_slots=2', 'above max_slots'],
  ]) {
    const hostfile = file(t, 'hosts', `a\n\n${line}\n`);
    t.throws(() => readHostfile(hostfile), new RegExp(`hosts:3: .*${words}`));
  }
  t.throws(() => readHostfile(file(t, 'hosts', '# none\n')), /names no host/);
  t.throws(() => readHostfile('/no/such'), /cannot read the hostfile \/no\/such/);
});

t.test('no host is oversubscribed while another has a free slot', async (t) => {
  const lists = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 6 });
  const property = fc.property(
    lists,
    fc.integer({ min: 1, max: 50 }),
    fc.boolean(),
    (slots, count, byNode) => {
      const hosts = slots.map((each, index) => `h${index}:${each}`).join();
      const placed = place({ hosts, count }, { mapBy: byNode ? 'node' : 'slot' });
      const extra = slots.map(
        (each, index) => placed.filter(({ name }) => name === `h${index}`).length - each,
      );
      const [least, most] = [Math.min(...extra), Math.max(...extra)];
      return placed.length === count && (most <= 0 || (least >= 0 && most - least <= 1));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});
