import t from 'tap';
import { hawser } from '../support/run.js';

const play = (scene, size, flags, ...args) =>
  hawser(['run', '-n', size, ...flags, 'test/coll/programs/mishaps.js', scene, ...args]);

const SCENES = [
  ['each waits for the other', 2, 'HAWSER_COLLECTIVE_MISMATCH 2\n'.repeat(2)],
  ['memory grows', 4, 'HAWSER_BUFFER_DETACHED\n'.repeat(4)],
  ['a rank leaves', 4, 'HAWSER_PEER_LEFT\n'.repeat(3)],
  ['a sleeper is woken', 2, 'true\n'.repeat(8)],
  ['an operator calls progress', 3, 'true\n'.repeat(3)],
];

for (const flags of [['--btl', 'sm'], ['--btl', 'tcp'], ['--synchronous-sends']]) {
  for (const [scene, size, expected] of SCENES) {
    t.test(`${scene}, with ${flags.join(' ')}`, async (t) => {
      const { status, stdout, stderr } = await play(scene, size, flags);
      t.same({ status, stdout }, { status: 0, stdout: expected }, stderr);
    });
  }
}

for (const btl of ['sm', 'tcp']) {
  t.test(`a run of broadcasts arrives while its root computes, on ${btl}`, async (t) => {
    const { status, stdout, stderr } = await play(
      'the root computes after a run of calls',
      2,
      ['--btl', btl],
      t.testdir(),
    );
    t.same({ status, stdout }, { status: 0, stdout: '4999\n4999\n' }, stderr);
  });

  t.test(`ranks that each take themselves for the root cannot end well, on ${btl}`, async (t) => {
    const { status, stderr } = await play('each is the root', 2, ['--btl', btl]);
    t.not(status, 0);
    t.match(stderr, /hawser: rank \d: collective 1 on world: the ranks disagreed: .*; finalize will fail/);
    t.match(stderr, /HAWSER_COLLECTIVE_MISMATCH/);
  });
}
