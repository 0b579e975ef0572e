// What the one-node rigs cannot show, against a stand-in for a PMI-1 server.
import { createInterface } from 'node:readline';
import t from 'tap';
import { root, run, start } from '../support/run.js';

const node = process.execPath;
const bareRank = `${root}test/bootstrap/programs/pmi-bare-rank.js`;

/** Runs `size` bare ranks. `intercept(command, socket)` may deal with a request itself. */
function serve(size, { mapping, maxValue = 1024, intercept = () => false } = {}) {
  const values = new Map(mapping ? [['PMI_process_mapping', mapping]] : []);
  let fencing = [];
  const answers = {
    init: () => 'response_to_init pmi_version=1 pmi_subversion=1 rc=0',
    get_maxes: () => `maxes kvsname_max=256 keylen_max=64 vallen_max=${maxValue}`,
    get_my_kvsname: () => 'my_kvsname kvsname=space',
    put: ({ key, value }) => `put_result rc=${value.length < maxValue && values.set(key, value) ? 0 : -1}`,
    get: ({ key }) => `get_result ${values.has(key) ? `rc=0 value=${values.get(key)}` : 'rc=-1 msg=no_key'}`,
    finalize: () => 'finalize_ack',
    barrier_in: (_, socket) => {
      if (fencing.push(socket) < size) return;
      for (const waiting of fencing) waiting.write('cmd=barrier_out\n');
      fencing = [];
    },
  };
  const ranks = Array.from({ length: size }, (_, rank) => {
    const env = { PMI_FD: '3', PMI_RANK: `${rank}`, PMI_SIZE: `${size}` };
    const { child, finished } = start(node, [bareRank], { env, stdio: ['pipe', 'pipe', 'pipe', 'pipe'] });
    const socket = child.stdio[3];
    createInterface({ input: socket }).on('line', (line) => {
      const request = Object.fromEntries(line.split(' ').map((word) => word.split('=')));
      if (intercept(request.cmd, socket)) return;
      const answer = answers[request.cmd](request, socket);
      if (answer) socket.write(`cmd=${answer}\n`);
    });
    return finished;
  });
  return Promise.all(ranks);
}

t.test('the map of hosts comes from the launcher, and repeats', async (t) => {
  const [first] = await serve(5, { mapping: '(vector,(3,1,2),(0,2,1))' });
  const { hostMap, singleHost } = JSON.parse(first.stdout);
  t.strictSame(hostMap, [0, 0, 1, 2, 0]);
  t.equal(singleHost, undefined);
});

t.test('with no map it comes from the cards, and values fit a small limit', async (t) => {
  const [first] = await serve(3, { maxValue: 64 });
  const { hostMap, singleHost } = JSON.parse(first.stdout);
  t.strictSame(hostMap, [0, 1, 0]);
  t.equal(singleHost, undefined);
});

t.test('a refusal is named', async (t) => {
  const intercept = (command, socket) => command === 'put' && socket.write('cmd=put_result rc=-1 msg=full\n');
  const [{ status, stderr }] = await serve(1, { intercept });
  t.equal(status, 1);
  t.match(stderr, /rank 0 could not publish its address through pmi: the server refused "put": full/);
});

t.test('a rank whose launcher goes away does not stay', async (t) => {
  const intercept = (command, socket) => command === 'barrier_in' && socket.destroy();
  const [{ signal, stderr }] = await serve(1, { intercept });
  t.equal(signal, 'SIGKILL');
  t.match(stderr, /rank 0 ends: its launcher has gone/);
});

const step = { SLURM_JOB_ID: '7', SLURM_NTASKS: '4', SLURM_PROCID: '0' };
const alone = {
  'a batch script or the shell of salloc': step,
  'a step of one task': { ...step, SLURM_STEP_ID: '0', SLURM_STEP_NUM_TASKS: '1' },
  'one task behind a wrapper': { PMI_FD: '6', PMI_RANK: '0', PMI_SIZE: '1' },
};
for (const [name, env] of Object.entries(alone)) {
  t.test(`${name} is a job of one rank`, async (t) => {
    t.match(await run(node, [bareRank], { env }), { status: 0, stdout: 'alone\n' });
  });
}

const hydra = { PMI_FD: '6', PMI_RANK: '1', PMI_SIZE: '4', MPI_LOCALNRANKS: '4' };
const refused = {
  'plain srun': [
    { ...step, SLURM_STEP_NUM_TASKS: '4' },
    /one of 4 tasks.*neither PMI nor PMIx.*"srun --mpi=pmi2 -n 4 node PROGRAM" or "hawser run -n 4 PROGRAM"/,
  ],
  'a wrapper that closed PMI_FD': [hydra, /descriptor 6 \(PMI_FD\).*start node itself.*"mpirun -n 4 node/],
  'a standard stream as PMI_FD': [{ ...hydra, PMI_FD: '1' }, /descriptor 1 \(PMI_FD\)/],
  'a rank that is no number': [{ ...hydra, PMI_RANK: 'x' }, /PMI_RANK is "x", not a number/],
  'a rank past the size': [{ ...hydra, PMI_RANK: '4' }, /PMI_RANK is 4, but PMI_SIZE is 4/],
  'PMI over a port': [{ PMI_PORT: 'localhost:1', PMI_ID: '0' }, /offers PMI_PORT.*hawser run/],
  'Open MPI with no PMIx': [{ OMPI_COMM_WORLD_SIZE: '4' }, /one of 4 tasks \(OMPI_COMM_WORLD_SIZE\)/],
};
for (const [name, [env, message]] of Object.entries(refused)) {
  t.test(`${name} is an error that gives the command to use`, async (t) => {
    const { status, stderr } = await run(node, [bareRank], { env });
    t.equal(status, 1);
    t.match(stderr, message);
    t.match(stderr, 'HAWSER_BOOTSTRAP');
  });
}
