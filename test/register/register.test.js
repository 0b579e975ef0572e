import t from 'tap';
import { run } from '../support/run.js';

/** HAWSER_TEST_NODE names another release of Node to run these on. */
const node = process.env.HAWSER_TEST_NODE ?? process.execPath;

function runTypeScript(t, files) {
  return run(node, ['--import', 'hawser/register', `${t.testdir(files)}/${Object.keys(files)[0]}`]);
}

t.test('TypeScript runs, in any kind of package and by any kind of import', async (t) => {
  const result = await runTypeScript(t, {
    'my app.ts': `
      import { Color, Shape } from './color.js';
      import { Point } from './point.ts';
      import { name } from './both.js';
      import old from './old.cts';
      namespace Units { export const scale: number = 2; }
      const { late } = await import('./late.mjs');
      const shape: Shape = { color: Color.Green };
      console.log(Color[shape.color], new Point(3).x * Units.scale, name, old.kind, late, process.env.ESBUILD_WORKER_THREADS);`,
    'package.json': '{ "type": "commonjs" }',
    'color.ts': '\ufeffexport enum Color { Red, Green }\r\nexport interface Shape { color: Color }\r\n',
    'point.ts': 'export class Point { constructor(readonly x: number) {} }',
    'both.js': 'exports.name = "js";',
    'both.ts': 'export const name = "ts";',
    'old.cts': 'const kind: string = typeof require; module.exports = { kind };',
    'late.mts': 'export const late = <string>"late";',
  });
  t.same(result, { status: 0, signal: null, stdout: 'Green 6 js function late undefined\n', stderr: '' });
});

t.test('a stack trace points into the source', async (t) => {
  const { status, stderr } = await runTypeScript(t, {
    'app.ts':
      'interface A {\n  a: number;\n}\n\nfunction fail(a: A): never {\n      throw new Error("no");\n}\nfail({ a: 1 });\n',
  });
  t.equal(status, 1);
  t.match(stderr, /at fail \(.*app\.ts:6:13\)/);
});

t.test('a syntax error names its file and line', async (t) => {
  const { status, stderr } = await runTypeScript(t, { 'app.ts': 'const a = 1;\nconst b: = 2;\n' });
  t.equal(status, 1);
  t.match(stderr, /SyntaxError.*Unexpected "="\n.*app\.ts:2:10\nconst b: = 2;/);
});
