// Generations outlast both Hawser's releases and Node's.
//   HAWSER_TEST_NODES   paths of other `node` programs, with colons between
import { cpSync, readFileSync } from 'node:fs';
import t from 'tap';
import { folder, hawserProgram } from '../launcher/support.js';
import { nodes } from '../support/nodes.js';
import { cli, root, run, skipUnless } from '../support/run.js';
import { contentsOf, generation, programs, resuming } from './support.js';

const fixture = `${root}test/resume/fixtures/version-1`;
const skipWithout = (...majors) =>
  skipUnless(
    majors.every((major) => nodes.has(major)),
    `needs Node ${majors.join(' and ')} in HAWSER_TEST_NODES`,
  );
const resumeOn = (major, ...args) => run(nodes.get(major), [cli, ...resuming(...args)]);
const ranksFiles = (saved) => contentsOf(saved).filter((line) => line.includes('.state'));

for (const major of [20, 22, 24, 26]) {
  t.test(
    `Node ${major} opens the fixture, and saves the same bytes`,
    { skip: skipWithout(major) },
    async (t) => {
      const [old, fresh] = [folder(t), folder(t)];
      cpSync(fixture, old, { recursive: true });
      t.has(await resumeOn(major, 2, old, `${programs}/version-1.js`), {
        status: 0,
        stdout: 'as saved\nas saved\n',
        stderr: '',
      });
      // So whatever any Node saves under this version number, every other Node and release opens.
      t.has(await resumeOn(major, 2, fresh, `${programs}/version-1.js`), {
        status: 0,
        stdout: '',
        stderr: '',
      });
      t.same(ranksFiles(fresh), ranksFiles(fixture));
    },
  );
}

t.test('the files are laid out as docs/resuming.md says', async (t) => {
  const crc32c = (bytes) => {
    let sum = ~0;
    for (const byte of bytes) {
      sum ^= byte;
      for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0x82f63b78 : 0);
    }
    return ~sum >>> 0;
  };
  const manifest = JSON.parse(readFileSync(`${generation(fixture, 1)}/manifest.json`, 'utf8'));
  t.same(Object.keys(manifest), ['version', 'id', 'saved', 'hawser', 'node', 'ranks', 'files']);
  const bytes = readFileSync(`${generation(fixture, 1)}/rank-1.state`);
  t.same([bytes.toString('latin1', 0, 8), bytes.readUInt32LE(8), bytes.readUInt32LE(12)], ['HAWSERGN', 1, 1]);
  const head = bytes.subarray(0, 32 + Number(bytes.readBigUInt64LE(16) + bytes.readBigUInt64LE(24)));
  t.same(manifest.files[1], { bytes: bytes.length, headCrc32c: crc32c(head), crc32c: crc32c(bytes) });
});

const novelties = {
  'Float16Array.of(1.5)': 'this version of Node has no Float16Array',
  "new RegExp('(?i:a)')": 'Invalid regular expression',
};
for (const [source, cause] of Object.entries(novelties)) {
  t.test(
    `${source} from Node 26 is refused on Node 20, and still opens on 24`,
    { skip: skipWithout(20, 24, 26) },
    async (t) => {
      const saved = folder(t);
      await resumeOn(26, 1, saved, hawserProgram(t, `await hawser.checkpointJob(${source});`));
      const before = contentsOf(saved);
      const careless = hawserProgram(
        t,
        `console.log(String(await hawser.restore().catch((error) => error.code + ' ' + error.message)));
      await hawser.checkpointJob('next');`,
      );
      t.match(await resumeOn(20, 1, saved, careless), {
        status: 1,
        stdout: new RegExp(`^HAWSER_UNRECOVERABLE .*${cause}.* saved under Node 26.*, and this is 20`),
        stderr: 'or what was saved would be lost',
      });
      t.same(contentsOf(saved), before);
      t.match(await resumeOn(24, 1, saved, careless), { status: 0, stdout: /^(1.5|\/\(\?i:a\)\/)\n$/ });
    },
  );
}
