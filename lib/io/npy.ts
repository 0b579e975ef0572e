// NumPy's .npy format, as numpy.lib.format defines it: a magic string, a version, and a Python dictionary before the elements.
import { type ErrorCode, HawserError } from '../base/errors.js';
import { ELEMENT_TYPES } from '../coll/element.js';
import { type Literal, parseLiteral, Tuple } from './python-literal.js';

/** Plain data, which a log can hold. */
export interface Header {
  /** The class of array that holds its elements. */
  readonly type: string;
  /** With a last dimension of 2 if it is complex. */
  readonly shape: number[];
  readonly complex: boolean;
  readonly fortranOrder: boolean;
  readonly bigEndian: boolean;
  /** Where the elements start. */
  readonly offset: number;
}

/** How much of a file `parseHeader` wants. NumPy itself refuses a header of over 10,000 bytes. */
export const HEAD_BYTES = 2 ** 17;
/** NumPy 2's limit. */
export const MAX_DIMENSIONS = 64;

const MAGIC = '\x93NUMPY';
const ZIP_MAGIC = 'PK';
const ALIGNMENT = 64;
const KEYS = 'descr,fortran_order,shape';

/** By NumPy's kind and size. A class is written as the first that names it. */
const TYPES: ReadonlyMap<string, string> = new Map([
  ['i1', 'Int8Array'],
  ['u1', 'Uint8Array'],
  ['i2', 'Int16Array'],
  ['u2', 'Uint16Array'],
  ['i4', 'Int32Array'],
  ['u4', 'Uint32Array'],
  ['i8', 'BigInt64Array'],
  ['u8', 'BigUint64Array'],
  ['f2', 'Float16Array'],
  ['f4', 'Float32Array'],
  ['f8', 'Float64Array'],
  ['b1', 'Uint8Array'],
  ['c8', 'Float32Array'],
  ['c16', 'Float64Array'],
]);

const OTHER_KINDS: Readonly<Record<string, string>> = {
  O: 'Python objects',
  S: 'byte strings',
  U: 'strings',
  V: 'raw records',
  M: 'dates',
  m: 'time spans',
  f: 'long doubles',
  c: 'complex long doubles',
};

export function bytesOf(type: string): number {
  return ELEMENT_TYPES.get(type)!.bytes;
}

/** Version 1.0, in C order and little-endian. */
export function formatHeader(type: string, shape: readonly number[]): Uint8Array {
  const [code] = [...TYPES].find(([, name]) => name === type)!;
  const descr = `${bytesOf(type) === 1 ? '|' : '<'}${code}`;
  const tuple = `(${shape.join(', ')}${shape.length === 1 ? ',' : ''})`;
  const text = `${MAGIC}\x01\x00??{'descr': '${descr}', 'fortran_order': False, 'shape': ${tuple}, }`;
  const length = Math.ceil((text.length + 1) / ALIGNMENT) * ALIGNMENT;
  const bytes = Buffer.from(`${text.padEnd(length - 1)}\n`, 'latin1');
  bytes.writeUInt16LE(length - MAGIC.length - 4, MAGIC.length + 2);
  return bytes;
}

/** @param head The file's first HEAD_BYTES, or all of it. */
export function parseHeader(path: string, head: Buffer, fileBytes: number): Header {
  const refuse = (problem: string, code: ErrorCode = 'HAWSER_STORAGE'): never => {
    throw new HawserError(code, `${path} ${problem}`);
  };
  const { text, offset } = findDictionary(head, fileBytes, refuse);
  const fields = parseLiteral(text);
  const damaged = (): never => refuse(`has a damaged header: ${JSON.stringify(text.trim().slice(0, 200))}`);
  if (!(fields instanceof Map) || [...fields.keys()].sort().join() !== KEYS) return damaged();
  const [dimensions, fortranOrder] = [fields.get('shape'), fields.get('fortran_order')];
  if (!(dimensions instanceof Tuple) || typeof fortranOrder !== 'boolean') return damaged();
  if (!dimensions.items.every(Number.isSafeInteger)) return damaged();
  const element = elementOf(fields.get('descr')!, (what) => refuse(`holds ${what}`, 'HAWSER_TYPE_MISMATCH'));
  const shape = [...(dimensions.items as number[]), ...(element.complex ? [2] : [])];
  const needed = offset + shape.reduce((product, extent) => product * extent, bytesOf(element.type));
  if (fileBytes < needed)
    refuse(`is cut short: it has ${fileBytes} bytes, and its header calls for ${needed}`);
  return { ...element, shape, fortranOrder, offset };
}

function findDictionary(
  head: Buffer,
  fileBytes: number,
  refuse: (problem: string) => never,
): { text: string; offset: number } {
  const magic = head.toString('latin1', 0, MAGIC.length);
  if (magic === '') refuse('is empty');
  if (magic.startsWith(ZIP_MAGIC)) refuse('is a zip archive, such as a .npz, and not a .npy file: unzip it');
  if (!MAGIC.startsWith(magic)) refuse('is not a .npy file');
  const cutShort = (): never => refuse(`is cut short: it ends within its header, after ${fileBytes} bytes`);
  if (head.length < MAGIC.length + 6) cutShort();
  const [major, minor] = head.subarray(MAGIC.length);
  if (major < 1 || major > 3 || minor !== 0)
    refuse(`has version ${major}.${minor} of the .npy format, and only 1.0, 2.0 and 3.0 are known`);
  const lengthBytes = major === 1 ? 2 : 4;
  const start = MAGIC.length + 2 + lengthBytes;
  const offset = start + head.readUIntLE(MAGIC.length + 2, lengthBytes);
  if (offset > fileBytes) cutShort();
  if (offset > head.length) refuse(`has a header of ${offset} bytes, which no array of plain numbers needs`);
  return { text: head.toString(major === 3 ? 'utf8' : 'latin1', start, offset), offset };
}

function elementOf(
  descr: Literal,
  refuse: (what: string) => never,
): Pick<Header, 'type' | 'complex' | 'bigEndian'> {
  if (typeof descr !== 'string') return refuse('a structured array, whose records no typed array can');
  const code = descr.replace(/^[<>|=]/, '');
  const type = TYPES.get(code);
  if (type === undefined)
    return refuse(`${OTHER_KINDS[code[0]] ?? 'elements'} (dtype '${descr}'), which no typed array can`);
  if (!ELEMENT_TYPES.has(type)) refuse(`dtype '${descr}', which needs the ${type} of Node 24 or later`);
  return { type, complex: code[0] === 'c', bigEndian: descr[0] === '>' && bytesOf(type) > 1 };
}
