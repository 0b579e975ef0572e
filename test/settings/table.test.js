import t from 'tap';
import { flagOf, readSettings, variableOf } from '../../dist/lib/settings/table.js';

t.test('a key gives the flag and the variable', async (t) => {
  t.equal(flagOf('giveUp'), '--give-up');
  t.equal(variableOf('giveUp'), 'HAWSER_GIVE_UP');
});

t.test('values read as people type them', async (t) => {
  const settings = readSettings({ HAWSER_CREDIT: ' 64 KiB\r', HAWSER_BTL: 'SM, tcp,', HAWSER_GIVE_UP: '' });
  t.match(settings, { credit: 65536, btl: ['sm', 'tcp'], giveUp: 60 });
});

t.test('the path of a module keeps its case and its spaces', async (t) => {
  const { btl } = readSettings({ HAWSER_BTL: 'TCP ./My Work/a.js sm, /b c/d.mts,@Scope/name lib/e.js' });
  t.strictSame(btl, ['tcp', './My Work/a.js', 'sm', '/b c/d.mts', '@Scope/name', 'lib/e.js']);
});

t.test('a bad value is named', async (t) => {
  t.throws(() => readSettings({ HAWSER_BTL: ',' }), {
    code: 'HAWSER_INVALID_SETTING',
    message: /--btl \(HAWSER_BTL\).*expected a comma-separated list/,
  });
  t.throws(() => readSettings({ HAWSER_CREDIT: '-1' }), { message: /HAWSER_CREDIT.*expected a size/ });
});
