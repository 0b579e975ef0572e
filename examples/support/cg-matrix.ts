import type { Block } from './blocks.js';
import { NasRandom } from './nas-random.js';

const SEED = 314159265;
const CONDITION = 0.1;

export interface MatrixSpec {
  order: number;
  /** The random entries in each of the vectors whose outer products make the matrix. */
  nonzeros: number;
  shift: number;
}

/** Some rows of the CG benchmark's sparse symmetric matrix, in compressed form. */
export class MatrixRows {
  private readonly starts: Int32Array;
  private readonly columns: Int32Array;
  private readonly values: Float64Array;

  constructor(spec: MatrixSpec, block: Block) {
    const terms = termsByRow(spec, block);
    const room = terms.flat().reduce((total, { vector }) => total + vector.size, 0);
    this.starts = new Int32Array(block.length + 1);
    this.columns = new Int32Array(room);
    this.values = new Float64Array(room);
    let filled = 0;
    terms.forEach((rowTerms, index) => {
      const row = new Map([[block.start + index, CONDITION - spec.shift]]);
      for (const { scale, vector } of rowTerms) {
        for (const [column, value] of vector) row.set(column, (row.get(column) ?? 0) + scale * value);
      }
      for (const column of Int32Array.from(row.keys()).sort()) {
        this.columns[filled] = column;
        this.values[filled++] = row.get(column)!;
      }
      this.starts[index + 1] = filled;
    });
  }

  /** `vector` is whole, and `product` has these rows alone. */
  multiply(vector: Float64Array, product: Float64Array): void {
    const { starts, columns, values } = this;
    for (let row = 0; row < product.length; row++) {
      let sum = 0;
      for (let at = starts[row], end = starts[row + 1]; at < end; at++)
        sum += values[at] * vector[columns[at]];
      product[row] = sum;
    }
  }
}

interface Term {
  scale: number;
  vector: Map<number, number>;
}

/** The matrix is a sum of outer products with falling weights. Every rank draws them all, and keeps its rows' share. */
function termsByRow({ order, nonzeros }: MatrixSpec, { start, length }: Block): Term[][] {
  const terms = Array.from({ length }, (): Term[] => []);
  const random = new NasRandom(SEED);
  random.skip(1);
  const range = 2 ** Math.ceil(Math.log2(order));
  const ratio = CONDITION ** (1 / order);
  for (let index = 0, weight = 1; index < order; index++, weight *= ratio) {
    const vector = new Map<number, number>();
    while (vector.size < nonzeros) {
      const value = random.next();
      const position = Math.floor(range * random.next());
      if (position < order && !vector.has(position)) vector.set(position, value);
    }
    vector.set(index, 0.5);
    for (const [row, value] of vector) {
      if (row >= start && row < start + length) terms[row - start].push({ scale: weight * value, vector });
    }
  }
  return terms;
}
