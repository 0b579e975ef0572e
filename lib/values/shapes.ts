// A shape is a list of keys, which a value spells out once for all its objects that have them.
import { compile, literal, USES_BEFORE_COMPILING } from './compile.js';
import { Writer } from './writer.js';

/** Past either limit keys are probably data, and each object spells out its own. */
const MAX_SHAPE_KEYS = 64;
const MAX_SHAPES = 256;
/** What is remembered from one value to the next, in characters of keys and a weight for each. */
const KEPT_WEIGHT = 2 ** 18;
const KEY_WEIGHT = 32;

type WriteValues = (
  encoder: { item(value: unknown, depth: number): void },
  object: object,
  depth: number,
) => void;

/** A node in a tree of keys. */
export class Shape {
  /** Its number in the value being written, or -1. */
  number: number = -1;
  spelling: Uint8Array | undefined = undefined;
  /** The branch last taken, which is nearly always the next. */
  lastKey: string = '';
  last: Shape | undefined = undefined;
  branches: Map<string, Shape> | undefined = undefined;
  /** Set once the shape has been used often. */
  writeValues: WriteValues | undefined = undefined;
  private uses: number = 0;

  noteUse(keys: readonly string[]): void {
    if (++this.uses !== USES_BEFORE_COMPILING) return;
    const steps = keys.map((key) => `encoder.item(object[${literal(key)}], depth);`);
    this.writeValues = compile('encoder, object, depth', steps.join(''));
  }
}

/** The writing side's shapes. What it remembers of earlier values changes only its speed, never the bytes. */
export class Shapes {
  private root: Shape = new Shape();
  private weight: number = 0;
  private readonly numbered: Shape[] = [];
  private readonly speller: Writer = new Writer();

  /** Undefined if these keys get no shape in this value. */
  find(keys: readonly string[]): Shape | undefined {
    if (keys.length > MAX_SHAPE_KEYS) return undefined;
    const full = this.numbered.length === MAX_SHAPES;
    let shape: Shape | undefined = this.root;
    for (let index = 0; index < keys.length && shape !== undefined; index++) {
      const key = keys[index];
      shape = shape.lastKey === key && shape.last !== undefined ? shape.last : this.branch(shape, key, full);
    }
    return full && shape?.number === -1 ? undefined : shape;
  }

  /** Gives a shape the next number, and its keys as bytes. */
  introduce(shape: Shape, keys: readonly string[]): Uint8Array {
    shape.number = this.numbered.push(shape) - 1;
    if (shape.spelling !== undefined) return shape.spelling;
    this.speller.strings(keys);
    shape.spelling = this.speller.take();
    this.weight += shape.spelling.length;
    return shape.spelling;
  }

  endValue(): void {
    const { numbered } = this;
    while (numbered.length > 0) numbered.pop()!.number = -1;
    if (this.weight <= KEPT_WEIGHT) return;
    this.root = new Shape();
    this.weight = 0;
  }

  private branch(from: Shape, key: string, full: boolean): Shape | undefined {
    let shape = from.branches?.get(key);
    if (shape === undefined) {
      if (full) return undefined;
      (from.branches ??= new Map()).set(key, (shape = new Shape()));
      this.weight += KEY_WEIGHT + key.length;
    }
    from.lastKey = key;
    return (from.last = shape);
  }
}
