import t from 'tap';
import { readSettings } from '../../../dist/lib/settings/table.js';

const parse = (text) => readSettings({ HAWSER_FAULTS: text }).faults;

t.equal(parse(''), undefined, 'faults are off by default');

t.strictSame(
  parse('seed=7,drop=0.01, Corrupt = 3%,duplicate=1e-3 reorder=.5,delay=1,max-delay=0.25s,rank=2'),
  {
    ...{ seed: 7, drop: 0.01, corrupt: 0.03, duplicate: 0.001, reorder: 0.5, delay: 1 },
    ...{ maxDelayMs: 250, rank: 2, cuts: [] },
  },
  'every name, as people type them',
);

t.strictSame(
  parse('cut=tcp/eth0:1@2s+500ms,mute=verbs@0,cut=all@1.5+1').cuts,
  [
    { rail: 'tcp/eth0:1', startMs: 2000, endMs: 2500, silent: false },
    { rail: 'verbs', startMs: 0, endMs: Infinity, silent: true },
    { rail: 'all', startMs: 1500, endMs: 2500, silent: false },
  ],
  'cuts repeat, and a bare number is seconds',
);

for (const [text, message] of [
  ['dorp=0.1', /there is no "dorp"; choose from seed, drop/],
  ['drop', /in "drop", expected a probability/],
  ['drop=3', /in "drop=3", expected a probability from 0 to 1/],
  ['drop=-0.1', /expected a probability/],
  ['drop=0.1,drop=0.2', /drop is given twice/],
  ['seed=x', /in "seed=x", expected a whole number/],
  ['cut=tcp', /expected RAIL@START/],
  ['mute=tcp@soon', /expected a time such as 20ms or 1.5s, not "soon"/],
]) {
  t.throws(() => parse(text), { code: 'HAWSER_INVALID_SETTING', message }, text);
}
