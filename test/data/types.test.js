import t from 'tap';
import ts from 'typescript';
import { root } from '../support/run.js';

const SOURCE = `
  import type { Like, TypedArray } from './dist/lib/data/typed-array.js';
  declare function both<T extends TypedArray>(data: T, into: Like<T>): void;
  const shared = new Float64Array(new SharedArrayBuffer(32));
  both(new Float64Array(4), shared);
  both(shared, new Float64Array(4));
  const generic = <T extends TypedArray>(data: T, into: T) => both(data, into);
  // @ts-expect-error
  both(shared, new Int32Array(4));
  // @ts-expect-error
  const list: TypedArray = [1];
`;

function errorsOf(source, lib) {
  const file = `${root}program.ts`;
  const options = {
    strict: true,
    noEmit: true,
    skipDefaultLibCheck: true,
    types: [],
    lib,
    module: ts.ModuleKind.NodeNext,
  };
  const host = ts.createCompilerHost(options);
  const { readFile } = host;
  host.readFile = (name) => (name === file ? source : readFile(name));
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram([file], options, host));
  return diagnostics.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
}

t.test('the types of arrays hold with and without Float16Array in the library', async (t) => {
  t.same(errorsOf(SOURCE, ['lib.es2022.d.ts']), []);
  const halves = `both(new Float16Array(4), new Float16Array(new SharedArrayBuffer(8)));
    // @ts-expect-error
    both(new Float16Array(4), new Uint16Array(4));`;
  t.same(errorsOf(SOURCE + halves, ['lib.esnext.d.ts']), []);
});
