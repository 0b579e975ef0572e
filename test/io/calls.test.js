import t from 'tap';
import { folderFor, reportsOf } from './support.js';

const play = (t, scene, ranks, flags) => reportsOf(folderFor(t), 'calls', [scene], { ranks, flags });

for (const btl of ['sm', 'tcp']) {
  t.test(`outstanding calls run in order, and inside Sync calls: ${btl}`, async (t) => {
    for (const report of await play(t, 'outstanding', 3, ['--btl', btl, '--iface', 'lo']))
      t.same(report, { sum: 3, read: [true, true], base: 2 });
  });
}

t.test('links, permissions, long names and plain bytes', async (t) => {
  const [{ option, ...rest }] = await play(t, 'names', 1);
  t.same(rest, { link: true, mode: 0o640, bases: [8, 7], bytes: [1, 2, 3, 4] });
  t.match(option, /^HAWSER_INVALID_ARGUMENT: .*colour/);
});

t.test('short runs cost few system calls, little memory, and no wait of the event loop', async (t) => {
  for (const { bytes, written, read, calls, onEventLoop, grownMegabytes } of await play(t, 'costs', 2)) {
    t.ok(written >= bytes && written < 1.1 * bytes, `${written} bytes written`);
    // Two ranks read each other's runs too, which costs less than trading.
    t.ok(read >= bytes && read < 2.1 * bytes, `${read} bytes read`);
    t.ok(calls < 2 ** 14, `${calls} calls, for 2^21 runs`);
    t.ok(onEventLoop < bytes / 100, `${onEventLoop} bytes moved by the main thread`);
    t.ok(grownMegabytes < 32, `${grownMegabytes} MiB more, for an array of 64`);
  }
});

t.test('an array and a file of over 4 GiB', async (t) => {
  t.same(await play(t, 'writeHuge', 2), [
    [1, 2],
    [3, 4],
  ]);
});

t.test('the far corner of a file of 32 GiB, in both orders', async (t) => {
  t.same(await play(t, 'readHuge', 2), [
    [
      [1, 3],
      [1, 2],
    ],
    [
      [2, 4],
      [3, 4],
    ],
  ]);
});
