import t from 'tap';
import { benchmarks, whyNotOn } from '../../dist/lib/bench/catalogue.js';
import { hawser, root } from '../support/run.js';

async function rowsOn(t, ranks, ...args) {
  const { status, stdout, stderr } = await hawser([
    'run',
    '-n',
    `${ranks}`,
    `${root}test/bench/programs/every.js`,
    ...args,
  ]);
  t.same({ status, stderr }, { status: 0, stderr: '' });
  return stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const namesOf = (rows) => [...new Set(rows.map(({ name }) => name))];

for (const ranks of [1, 2, 3, 4]) {
  t.test(`every benchmark passes validation on ${ranks} ranks, in both forms and on each type`, async (t) => {
    const rows = await rowsOn(t, ranks);
    const passed = ({ valid, latencyUs, messagesPerSecond }) => valid && (latencyUs ?? messagesPerSecond) > 0;
    t.same(
      rows.filter((row) => !passed(row)),
      [],
    );
    t.same(
      namesOf(rows),
      Object.keys(benchmarks).filter((name) => whyNotOn(name, ranks) === undefined),
    );
  });
}

t.test('validation fails wherever data should have moved and did not', async (t) => {
  const rows = await rowsOn(t, 2, 'idle');
  t.same(namesOf(rows.filter(({ valid }) => valid)), ['barrier', 'ibarrier']);
});
