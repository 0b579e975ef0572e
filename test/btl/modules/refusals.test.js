// What is wrong with a module is named, and a connection gets only those that are fit for it.
import t from 'tap';
import { createPoller } from '../../../dist/lib/base/epoll.js';
import { Timers } from '../../../dist/lib/base/timers.js';
import { loadTransports, openTransports } from '../../../dist/lib/runtime/transports.js';
import { readSettings } from '../../../dist/lib/settings/table.js';
import { hawser } from '../../support/run.js';
import { project, RING, variant } from './project.js';

/** Opens what `btl` names as rank 0, and asks for the rails to a rank like it. Gives the names of the transports. */
async function use(btl, more) {
  const env = { HAWSER_BTL: btl, HAWSER_SINGLE_HOST: '1' };
  await loadTransports(env);
  const poller = createPoller();
  const card = { host: 'here', hostId: 'here', incarnation: 0, addresses: { unix: 'none' } };
  const context = {
    ...card,
    rank: 0,
    size: 2,
    settings: readSettings(env),
    poller,
    timers: new Timers(() => 0),
  };
  let btls = [];
  try {
    btls = openTransports({ ...context, cardOf: () => card, ...more });
    for (const each of btls) each.railsTo(1);
    return btls.map(({ name }) => name);
  } finally {
    for (const each of btls) each.close();
    poller.close();
  }
}

const moduleOf = (t, text) => `${project(t, { 'module.js': text })}/module.js`;
const named = (name) => [['unix', name]];

t.test('what cannot be found', async (t) => {
  const folder = project(t);
  for (const [entry, message] of [
    [`${folder}/none.js`, /bad --btl \(HAWSER_BTL\) ".*none.js": there is no file \//],
    ['none.js', /there is no file \/.*none.js/],
    [folder, /is a folder/],
    ['sm,ib', /no transport "ib"; choose from sm, tcp, verbs, or give a module's/],
    ['net', /no transport "net"/],
  ])
    await t.rejects(use(entry), { code: 'HAWSER_INVALID_SETTING', message });
});

t.test('what breaks the contract', async (t) => {
  for (const [message, source] of [
    [/module.js does not load \(SyntaxError/, 'export default {'],
    [/does not load .*Cannot find package 'absent'/, "import 'absent';"],
    [/its default export must be an object, not undefined/, 'export const name = 1;'],
    [
      /for version 2 of the BTL contract, and this Hawser has version 1; update Hawser/,
      [['version: 1', 'version: 2']],
    ],
    [/its version must be the number .* not undefined/, [['version: 1,', '']]],
    [/its name must be small letters and digits, not 'My-Net'/, [["name: 'unix'", "name: 'My-Net'"]]],
    [/its name, tcp, is that of a built-in transport/, named('tcp')],
    [/the name "all" is reserved/, named('all')],
    [/its open must be a function/, [['open:', 'opens:']]],
    [/key must be the module's name and more, such as unixSize, not 'size'/, [['unixMaxSendSize', 'size']]],
    [/--log-memory is one of Hawser's own/, [['unixMaxSendSize', 'logMemory'], ...named('log')]],
    [/settings.unixMaxSendSize.default must be a string, not 4096/, [["'32K'", '4096']]],
    [/what open\(\) returns must be an object, not Promise/, [['open: ', 'open: async ']]],
    [
      /transport unix breaks the BTL contract: its transport's disarm must be a function/,
      [['disarm(): void {}', '']],
    ],
    [/a rail's btl must be the module's name/, [["btl: string = 'unix'", "btl: string = 'other'"]]],
    [
      /record.maxSendSize must be a whole number from 2048 to \d+, not 100/,
      [['maxSendSize: unixMaxSendSize', 'maxSendSize: 100']],
    ],
    [/record.eagerLimit must be a whole number from 0 to 32768/, [['eagerLimit: ', 'eagerLimit: 1 + ']]],
    [/record.bandwidthMBps must be a number above 0, not undefined/, [['bandwidthMBps', 'bandwidth']]],
    [/record.put must be a boolean/, [['...NO_RDMA,', '']]],
    [
      /with needsChecksum, record.needsAck must be true/,
      [
        ['Ack: true', 'Ack: false'],
        ['Checksum: false', 'Checksum: true'],
      ],
    ],
    [
      /with record.get, a rail's expose must be a function/,
      [['...NO_RDMA,', '...NO_RDMA, get: true, minRdmaSize: 1, maxRdmaSize: 9,']],
    ],
  ]) {
    const text = typeof source === 'string' ? source : variant(...source);
    await t.rejects(use(moduleOf(t, text)), { code: 'HAWSER_INVALID_TRANSPORT', message }, String(message));
  }
  const twins = [moduleOf(t, variant()), moduleOf(t, variant())];
  await t.rejects(use(twins.join()), { message: `its name, unix, is also that of ${twins[0]}` });
});

t.test('a module that cannot open says why', async (t) => {
  const failing = variant(['new UnixBtl(context)', '{ throw new Error("no device"); }']);
  await t.rejects(use(moduleOf(t, failing)), {
    code: 'HAWSER_TRANSPORT_UNAVAILABLE',
    message: 'transport unix failed in open(): no device',
  });
});

t.test('a connection has only the modules that say that they are guarded', async (t) => {
  const open = moduleOf(t, variant());
  const guarded = moduleOf(t, variant(['version: 1,', 'version: 1, guarded: true,'], ...named('safe')));
  t.same(await use(`${open},${guarded}`), ['self', 'unix', 'safe']);
  t.same(await use(`${open},${guarded}`, { guarded: true }), ['self', 'safe']);
  await t.rejects(use(open, { guarded: true }), {
    code: 'HAWSER_TRANSPORT_UNAVAILABLE',
    message: /unix serves no connection/,
  });
});

t.test('the commands say so too', async (t) => {
  const cwd = project(t, {
    'ring.js': RING,
    'record.js': variant(['latencyUs: 5', "latencyUs: '5'"]),
    'flag.js': variant(['unixMaxSendSize', 'maxRestarts'], ...named('max')),
  });
  const problem = "record.latencyUs must be a number above 0, not '5'";
  t.match(await hawser(['run', '-n', '2', '--btl', './record.js', 'ring.js'], { cwd }), {
    status: 1,
    stderr: problem,
  });
  t.match(await hawser(['info', '--btl', './record.js'], { cwd }), { status: 1, stdout: problem });
  t.match(await hawser(['run', '--btl', './flag.js', '--max-restarts', '3', 'echo', 'started'], { cwd }), {
    status: 1,
    stderr: 'setting --max-restarts is a flag of "hawser run"',
  });
});
