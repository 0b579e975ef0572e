import { readFileSync } from 'node:fs';
import t from 'tap';
import { folder, hawserProgram, runJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const recover = (t, script, input, flags = []) =>
  runJob(t, ['-n', '1', '--recover', ...flags, script], { input });

t.test('both streams and their files get every new line, and no repeat', async (t) => {
  const script = hawserProgram(
    t,
    `const say = (text) => [1, 2].forEach((fd) => fs.writeSync(fd, text));
    const first = hawser.stats().restarts === 0;
    if (!hawser.restoreSync()) hawser.checkpointSync(true);
    say(first ? 'waited 1 s\\nwaited 2 s\\n' : 'waited 0 s\\n');
    say('tick\\ntick\\nthe ans');
    if (first) die();
    say('wer\\ntick\\n');`,
  );
  const files = folder(t);
  const { stdout, stderr } = await recover(t, script, '', ['--output-filename', files]);
  const copies = ['stdout', 'stderr'].map((name) => readFileSync(`${files}/1/rank.0/${name}`, 'utf8'));
  t.match(stderr, 'restarting');
  t.same(
    [stdout, stderr.replace(/^hawser:.*\n/m, ''), ...copies],
    Array(4).fill('waited 1 s\nwaited 2 s\ntick\ntick\nwaited 0 s\nthe answer\ntick\n'),
  );
});

const STREAMS = `import { createInterface } from 'node:readline'; import { PassThrough } from 'node:stream';
  import { once } from 'node:events';
  const lines = (input) => createInterface({ input })[Symbol.asyncIterator]();`;
const NUMBERS = Array.from({ length: 30_000 }, (_, line) => `${line}\n`).join('');

for (const [how, early, read, input = NUMBERS] of [
  ['readline', '', 'await lines(process.stdin).next()'],
  [
    'readline that has closed',
    '',
    `const all = lines(process.stdin); await once(process.stdin, 'close')`,
    'a\nb\n',
  ],
  ['readline begun in set-up', 'const all = lines(process.stdin); await all.next();', ''],
  ['a pipe', '', `await once(process.stdin.pipe(new PassThrough()), 'readable')`],
  ["a 'data' listener", '', `await once(process.stdin, 'data')`],
  ['a stream on /dev/stdin', '', `await lines(fs.createReadStream('/dev/stdin')).next()`],
  ['a stream begun before init()', `await once(fs.createReadStream('', { fd: 0 }), 'readable');`, ''],
  ['a file handle', '', `await once((await fs.promises.open('/dev/stdin')).readLines(), 'line')`],
  [
    'a decoder that met bad bytes',
    '',
    `await once(process.stdin.setEncoding('utf8'), 'readable')`,
    Buffer.of(65, 255, 65),
  ],
]) {
  t.test(`checkpoint refuses when input may be hidden in ${how}`, async (t) => {
    const script = hawserProgram(
      t,
      `hawser.restoreSync();
      ${read};
      await hawser.checkpoint(1).catch(({ code, message }) => console.log(code, message));
      die();`,
      STREAMS + early,
    );
    const { stdout } = await recover(t, script, input, ['--max-restarts', '0']);
    t.match(stdout, /^HAWSER_INVALID_STATE rank 0: checkpoint\(\) is refused, because .*stdin/);
  });
}

for (const source of ['process.stdin', `fs.createReadStream('/dev/stdin')`]) {
  t.test(`set-up may read all of ${source} by lines, and other files may be streamed later`, async (t) => {
    const script = hawserProgram(
      t,
      `let count = 0;
      for await (const line of lines(${source})) count++;
      if (hawser.restoreSync()) console.log(count);
      else {
        await lines(fs.createReadStream(process.argv[1])).next();
        hawser.checkpointSync(true);
        die();
      }`,
      STREAMS,
    );
    t.match(await recover(t, script, NUMBERS), { status: 0, stdout: '30000\n' });
  });
}

t.test('iterating over stdin goes on after the checkpoint, even in the middle of a character', async (t) => {
  const script = hawserProgram(
    t,
    `const { restarts } = hawser.stats();
    let text = hawser.restoreSync() ?? '';
    for await (const chunk of process.stdin.setEncoding('utf8')) {
      hawser.checkpointSync((text += chunk));
      if (restarts < 2) die();
    }
    console.log(text);`,
  );
  // No chunk of a power of two in size ends between these characters.
  const input = `a${'😀'.repeat(100_000)}`;
  const { stdout, stderr } = await recover(t, script, input);
  t.match(stderr, '(2 of 10)');
  t.ok(stdout === `${input}\n`);
});
