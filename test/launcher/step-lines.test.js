import fc from 'fast-check';
import t from 'tap';
import { encodeEnd, encodeLines, LineDecoder } from '../../dist/lib/launcher/remote/step-lines.js';

function decode(text, chunkLength) {
  const seen = { data: {}, ends: [], strays: [] };
  const decoder = new LineDecoder({
    data: (node, bytes) => (seen.data[node] = (seen.data[node] ?? '') + bytes.toString('hex')),
    end: (node, status) => seen.ends.push(`${node} ${status}`),
    stray: (line) => seen.strays.push(line),
  });
  for (let at = 0; at < text.length; at += chunkLength)
    decoder.push(Buffer.from(text.slice(at, at + chunkLength)));
  return seen;
}

t.test("each node's bytes come through lines that srun keeps whole, however they are cut", async (t) => {
  const bytes = fc
    .uint8Array({ minLength: 1, maxLength: 3000, size: 'max' })
    .map((array) => Buffer.from(array));
  const writes = fc.array(fc.tuple(fc.constantFrom('a', 'node-1.example', '*'), bytes));
  const property = fc.property(writes, fc.integer({ min: 1, max: 5000 }), (written, chunkLength) => {
    const text = written.map(([node, data]) => encodeLines(node, data)).join('');
    const { data } = decode(text, chunkLength);
    const sent = (node) => written.map(([to, each]) => (to === node ? each.toString('hex') : '')).join('');
    return written.every(([node]) => data[node] === sent(node)) && !/.{1024}/.test(text);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

t.test('what a prolog prints is set aside, with or without its newline', async (t) => {
  const text = `Welcome\nloading...${encodeLines('a', Buffer.of(1, 2))}\n${encodeEnd('a', '137')}`;
  t.same(decode(text, 7), { data: { a: '0102' }, ends: ['a 137'], strays: ['Welcome', 'loading...'] });
});
