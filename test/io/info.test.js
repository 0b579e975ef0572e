import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { arrayInfo, arrayInfoSync } from 'hawser';
import t from 'tap';
import { folderFor, npy, numpy, skipWithoutNumpy } from './support.js';

const folder = folderFor(t);
const dictionary = (descr, shape) => `{'descr': ${descr}, 'fortran_order': False, 'shape': ${shape}, }\n`;

function save(bytes) {
  writeFileSync(`${folder}/made.npy`, bytes);
  return `${folder}/made.npy`;
}

async function checkInfo(t, path, type, shape) {
  t.strictSame(arrayInfoSync(path), { shape, type });
  t.strictSame(await arrayInfo(path), { shape, type });
}

async function checkRefused(t, path, code, message) {
  t.throws(() => arrayInfoSync(path), { code, message });
  await t.rejects(arrayInfo(path), { code, message });
}

t.test('what NumPy saves is described, or refused by name', { skip: skipWithoutNumpy() }, async (t) => {
  const program = `
np.save('scalar', np.float32(2))
np.save('mask', np.zeros((2, 3), bool))
np.save('waves', np.zeros((4, 5), '>c16', order='F'))
np.save('none', np.zeros((0, 7), 'i8'))
np.save('half', np.zeros(3, 'f2'))
np.save('objects', np.array([{}, None]))
np.save('records', np.zeros(2, [('x', 'f8', (3,)), ("it's", [('é☃', 'i4')])]))
np.save('words', np.array(['a', 'bc']))
np.save('dates', np.zeros(2, 'M8[ns]'))
np.save('long', np.zeros(2, np.longdouble))
np.savez('bundle', a=np.zeros(2))`;
  await numpy(program, { cwd: folder });
  const file = (name) => `${folder}/${name}.npy`;
  await checkInfo(t, file('scalar'), Float32Array, []);
  await checkInfo(t, file('mask'), Uint8Array, [2, 3]);
  await checkInfo(t, file('waves'), Float64Array, [4, 5, 2]);
  await checkInfo(t, file('none'), BigInt64Array, [0, 7]);
  if (globalThis.Float16Array) await checkInfo(t, file('half'), globalThis.Float16Array, [3]);
  else await checkRefused(t, file('half'), 'HAWSER_TYPE_MISMATCH', /Float16Array of Node 24/);
  const kinds = {
    objects: /Python objects/,
    records: /structured array/,
    words: /strings \(dtype '<U2'\)/,
    dates: /dates/,
    long: /long doubles/,
  };
  for (const [name, message] of Object.entries(kinds))
    await checkRefused(t, file(name), 'HAWSER_TYPE_MISMATCH', message);
  await checkRefused(t, `${folder}/bundle.npz`, 'HAWSER_STORAGE', /\.npz/);

  const whole = readFileSync(file('mask'));
  for (let length = 1; length < whole.length; length++)
    t.throws(() => arrayInfoSync(save(whole.subarray(0, length))), {
      code: 'HAWSER_STORAGE',
      message: /cut short/,
    });
});

t.test('headers from other writers are read', async (t) => {
  const headers = [
    npy(dictionary("'<i2'", '(2L, 3L)'), 12),
    npy('{"shape":(2,3,),"fortran_order":True,"descr":"=i2"}', 12),
    npy(`{ u'descr' : u'i2',\n\t'shape': ( 2 , 3 ), 'fortran_order': False }`, 100),
    npy(dictionary("'<i2'", '(2, 3)').padEnd(70_000), 12, [2, 0]),
  ];
  for (const bytes of headers) await checkInfo(t, save(bytes), Int16Array, [2, 3]);
});

t.test('anything else is an error that says what is wrong', async (t) => {
  const damaged = [
    dictionary("'<f8'", '(-1,)'),
    dictionary("'<f8'", '(1.5,)'),
    dictionary("'<f8'", '[1]'),
    dictionary("'<f8'", '(1 1)'),
    dictionary("'<f8'", '(99999999999999999999, 0)'),
    dictionary("'<f8'", '('.repeat(50_000)),
    "{'descr': '<f8', 'shape': (1,)}",
    "{'descr': '<f8', 'fortran_order': 0, 'shape': (1,)}",
    "{'descr': '<f8', 'fortran_order': False, 'shape': (1,)",
  ];
  for (const text of damaged) await checkRefused(t, save(npy(text, 8)), 'HAWSER_STORAGE', /damaged header/);
  const sound = dictionary("'<f8'", '(1,)');
  await checkRefused(t, save(npy(sound, 8, [4, 0])), 'HAWSER_STORAGE', /version 4\.0/);
  await checkRefused(
    t,
    save(npy(sound.padEnd(2 ** 18), 8, [2, 0])),
    'HAWSER_STORAGE',
    /header of 262156 bytes/,
  );
  await checkRefused(t, save('1,2,3\n'), 'HAWSER_STORAGE', /is not a \.npy file/);
  await checkRefused(t, save(''), 'HAWSER_STORAGE', /is empty/);
  execFileSync('mkfifo', [`${folder}/pipe`]);
  for (const path of [folder, `${folder}/pipe`])
    await checkRefused(t, path, 'HAWSER_STORAGE', /not a regular file/);
  await checkRefused(t, 7, 'HAWSER_INVALID_ARGUMENT', /path must name a file/);
  await t.rejects(arrayInfo(`${folder}/absent`), { code: 'HAWSER_STORAGE', cause: { code: 'ENOENT' } });
  t.throws(() => arrayInfoSync(folder, { colour: 'red' }), { code: 'HAWSER_INVALID_ARGUMENT' });
});
