// NumPy reads what 1 to 8 ranks write, and they read what it writes.
//   HAWSER_TEST_NODES   paths of other `node` programs, with colons between
//   HAWSER_TEST_SEED    other cases
import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { skipUnless } from '../support/run.js';
import { casesOf, contentsOf } from './cases.js';
import { folderFor, numpy, reportsOf, skipWithoutNumpy } from './support.js';

const { HAWSER_TEST_NODES = '', HAWSER_TEST_SEED = '1' } = process.env;
const skip = skipWithoutNumpy();

const CASES = `
import json, sys
def arrays():
    for case in json.load(sys.stdin):
        yield case, np.fromfile(case['file'] + '.raw', '<' + case['code']).reshape(case['saved'])
`;
const SAVE = `${CASES}
for case, array in arrays():
    if case['endian'] == '>':
        array = array.byteswap().view(array.dtype.newbyteorder('>'))
    with open(case['file'], 'wb') as file:
        np.lib.format.write_array(file, array.copy(order=case['order']), (case['version'], 0))
`;
const LOAD = `${CASES}
for case, array in arrays():
    found = np.load(case['file'])
    same = (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.shape, array.tobytes())
    print('same' if same else case)
`;

const hasHalves = (node) =>
  execFileSync(node, ['-p', 'typeof Float16Array'], { env: {} }).includes('function');

async function check(t, count, { node = process.execPath, flags }) {
  const folder = folderFor(t);
  const seed = `${HAWSER_TEST_SEED} ${t.name}`;
  const [written, read] = ['write', 'read'].map((direction) =>
    casesOf(direction, seed, count, hasHalves(node)),
  );
  for (const each of [...written, ...read]) writeFileSync(`${folder}/${each.file}.raw`, contentsOf(each));
  await numpy(SAVE, { cwd: folder, input: JSON.stringify(read) });
  const [done] = await reportsOf(folder, 'cases', ['all', seed, count], { ranks: 8, node, flags });
  t.equal(done, 2 * count);
  t.equal(await numpy(LOAD, { cwd: folder, input: JSON.stringify(written) }), 'same\n'.repeat(count));
  t.equal(readdirSync(folder).length, 4 * count, 'nothing else is left');
}

t.test('over shared memory', { skip }, (t) => check(t, 120, {}));
t.test('over tcp', { skip }, (t) => check(t, 30, { flags: ['--btl', 'tcp', '--iface', 'lo'] }));
t.test('under recovery', { skip }, (t) => check(t, 30, { flags: ['--recover'] }));

const newer = [process.execPath, ...HAWSER_TEST_NODES.split(':').filter(Boolean)].find(hasHalves);
t.test(
  'with Float16Array',
  { skip: skip || skipUnless(newer !== undefined, 'needs Node 24 or later in HAWSER_TEST_NODES') },
  (t) => check(t, 30, { node: newer }),
);
