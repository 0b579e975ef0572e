// The conformance kit finds each way in which the example can be broken.
import { pathToFileURL } from 'node:url';
import { conformanceTests } from 'hawser/btl/conformance';
import t from 'tap';
import { project, variant } from './project.js';

const LOSSLESS = ['needsAck: true', 'needsAck: false'];
const RECEIVE = 'this.sink!.receive(rail, this.header, 0, buffer, at + PREFIX_BYTES, length);';

/** The checks on rails have all their ranks in one process, so a table can stand in for an adapter. */
const withPut = (...edits) => [
  ['...NO_RDMA,', '...NO_RDMA, put: true, minRdmaSize: 1, maxRdmaSize: 2 ** 20,'],
  ['const REDIAL_MS', 'const regions = new Map();\nconst REDIAL_MS'],
  [
    'flush(): void {}',
    `flush() {}
    expose(span, access) {
      const key = Buffer.from(randomUUID().slice(0, 8));
      regions.set(key.join(), { ...span, access });
      return { key: new Uint8Array(key), close: () => (regions.delete(key.join()), true) };
    }
    put({ bytes, offset, length }, key, keyOffset, done) {
      const region = regions.get(key.join());
      const ok = region?.access === 'write' && keyOffset + length <= region.length;
      if (ok) region.bytes.set(bytes.subarray(offset, offset + length), region.offset + keyOffset);
      const timer = this.context.timers.create(() => done(ok));
      timer.start(0);
      return { cancel: () => timer.stop() };
    }`,
  ],
  ...edits,
];

/** What is wrong, the test that must find it, what that says, and the edits. */
const BROKEN = [
  ['new rails each time', /railsTo/, /gave new rails/, [['if (!rails.has(peer))', '']]],
  ['no check of the secret', /secret/, /without the job's secret/, [['context.secret()', "''"]]],
  [
    'a forgotten peer is still read',
    /restarted/,
    /had been forgotten/,
    [['if (inlet.rail?.peer === peer) this.drop(inlet);', ';']],
  ],
  ['no railUp', /restarted/, /no railUp came/, [['sink.railUp(this);', '']]],
  ['a descriptor leaks', /close/, /left descriptors open: socket/, [['sockets.close(this.listener);', '']]],
  [
    "a payload's offset is ignored",
    /every length/,
    /arrived changed/,
    [['(offset, offset + length)', '(0, length)']],
  ],
  ['a short header', /every length/, /word 10 .* changed/, [['word < HEADER_WORDS;', 'word < 10;']]],
  ['repeats, unannounced', /three ranks/, /twice or out of order/, [LOSSLESS, [RECEIVE, RECEIVE + RECEIVE]]],
  [
    'the sink is called from reserve',
    /three ranks/,
    /railReady was called from inside reserve/,
    [['if (!this.dialer.pending) this.dialer.start(0);', 'this.dial();']],
  ],
  [
    'frames wait for the next call',
    /no further call/,
    /while its sender computed, a frame committed as Now did not arrive/,
    [
      [
        'commit(): boolean {',
        `commit() {
          const [words, payload] = [this.words.slice(), new Uint8Array(this.payload)];
          this.context.timers.create(() => (this.words.set(words), (this.payload = payload), this.write())).start(0);
        }
        write() {`,
      ],
    ],
  ],
  [
    'no railReady when room comes',
    /full rail/,
    /no railReady followed/,
    [['this.sink.railReady(this);', '']],
  ],
  [
    'polled, and never woken',
    /may sleep/,
    /did not arrive/,
    [
      LOSSLESS,
      ['this.context.poller.watch(fd, READABLE, () => this.read(inlet));', ''],
      [
        '    return 0;',
        'let n = 0; for (const inlet of this.inlets) while (sockets.waitFor(inlet.fd, READABLE, 0) > 0) this.read(inlet), n++; return n;',
      ],
    ],
  ],
  [
    'it needs the event loop',
    /every length/,
    /event loop stands still/,
    [['this.dialer.start(0);', 'setImmediate(() => this.dial());']],
  ],
  [
    'a put past its region',
    /put or get/,
    /past the end .* moved bytes/,
    withPut([' && keyOffset + length <= region.length', '']),
  ],
  [
    'a closed region is written',
    /put or get/,
    /closed region moved bytes/,
    withPut(['regions.delete(key.join()), ', '']),
  ],
  [
    'a cancelled put is reported',
    /put or get/,
    /cancelled put was called/,
    withPut(['=> timer.stop()', '=> {}']),
  ],
  [
    'damage that only a job meets',
    /every size and type/,
    /failed "sizes either side.*byte \d+ of \d+ is wrong/,
    [[RECEIVE, `if (length > 10_000) buffer[at + 5000] ^= 1; ${RECEIVE}`]],
  ],
];

function runOne(t, edits, which, options) {
  const module = pathToFileURL(`${project(t, { 'a, b/unix.js': variant(...edits) })}/a, b/unix.js`);
  return conformanceTests(module, options)
    .find(({ name }) => which.test(name))
    .run();
}

for (const [flaw, which, message, edits] of BROKEN)
  t.test(flaw, (t) => t.rejects(runOne(t, edits, which, { patienceMs: 300 }), { message }));

t.test('a sound put passes, so its flaws are what fails', (t) =>
  t.resolves(runOne(t, withPut(), /put or get/)),
);

t.test('a transport that loses frames, and says so, passes', (t) => {
  const lossy = [RECEIVE, `if ((this.count = (this.count ?? 0) + 1) % 23 !== 0) ${RECEIVE}`];
  return t.resolves(runOne(t, [lossy], /every length/, { flags: ['--unix-max-send-size', '2K'] }));
});

t.test('bad arguments are named', async (t) => {
  const code = 'HAWSER_INVALID_ARGUMENT';
  t.throws(() => conformanceTests({ name: 'unix' }), { code, message: /give its URL, path or package/ });
  t.throws(() => conformanceTests('sm', { flag: [] }), { code, message: /flag/ });
  t.throws(() => conformanceTests('sm', { patienceMs: '1' }), { code, message: /patienceMs must be/ });
  await t.rejects(conformanceTests('./none.js')[0].run(), { message: /there is no file .*none\.js/ });
});
