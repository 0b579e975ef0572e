import t from 'tap';
import { folder } from '../launcher/support.js';
import { checkSameBits, doomed, lastLine, randomPlan, recovering } from '../vprotocol/host/support.js';
import { scene } from './job.js';

const EPOCHS = ['test/osc/programs/epochs.js', '40'];
const play = (t, name) => scene('recovering', name, { flags: ['--recover', '--checkpoint-dir', folder(t)] });

t.test('fenced epochs apply in rank order, and survive killed ranks', async (t) => {
  const { status, stdout, stderr } = await recovering(3, EPOCHS);
  t.equal(status, 0, 'with no kill', { stderr });
  const runs = [
    ['sm', []],
    ['tcp', ['--checkpoint-every', '2']],
    ['sm', ['--checkpoint-every', '2', '--whole-job']],
  ];
  for (const [index, [btl, args]] of runs.entries()) {
    const plan = randomPlan(index, 3, 60).map((sends) => sends.map((count) => count + 30));
    const outcome = await recovering(3, [
      '--btl',
      btl,
      '--checkpoint-dir',
      folder(t),
      ...doomed(plan, ...EPOCHS, ...args),
    ]);
    checkSameBits(t, outcome, lastLine(stdout));
    if (args.length > 0) t.match(outcome.stderr, /goes on from epoch/);
  }
});

t.test('a checkpoint holds local', async (t) => {
  t.strictSame(await play(t, 'local'), [
    { got: [12, 2], local: [1, null] },
    { restored: 'saved', got: [11, 1], local: [2, 12] },
  ]);
});

t.test('a checkpoint is refused in mid-epoch, and while a window made after restore is alive', async (t) => {
  for (const outcomes of await play(t, 'checkpoints')) {
    for (const refusal of [...outcomes.put, ...outcomes.get])
      t.match(refusal, /^HAWSER_INVALID_STATE: .*fence/);
    t.match(outcomes.late, /^HAWSER_INVALID_STATE: .*after restore/);
    t.strictSame([...outcomes['between epochs'], ...outcomes['after free']], ['ok', 'ok', 'ok', 'ok']);
  }
});

t.test('the calls that could not be replayed are refused, with the reason', async (t) => {
  for (const { refusals, shared, values } of await play(t, 'calls')) {
    for (const [call, refusal] of Object.entries(refusals))
      t.match(refusal, /^HAWSER_INVALID_STATE: .*--recover/, call);
    t.strictSame(shared, ['undefined', 'undefined']);
    t.strictSame(values, [0, 2], 'accesses wait for the fence, or for free');
  }
});
