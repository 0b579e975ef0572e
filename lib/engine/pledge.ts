import { rejectAtAwait } from '../base/errors.js';
import type { Operation } from '../pml/operation.js';

/** A promise that an engine settles, in its turn, once the operation is done. */
export interface Followed {
  readonly operation: Operation;
  readonly settled: boolean;
  /** For the engine's own record. */
  id: number;
  settle(): void;
}

/** A promise of what `finish` makes of an operation. */
export class Pledge<O extends Operation = Operation, T = unknown> implements Followed {
  id: number = 0;
  settled: boolean = false;
  readonly promise: Promise<T>;
  private resolve!: (value: T) => void;
  private reject!: (reason: unknown) => void;

  constructor(
    readonly operation: O,
    private readonly finish: (operation: O) => T,
  ) {
    this.promise = new Promise(this.hold.bind(this));
  }

  settle(): void {
    this.settled = true;
    try {
      this.resolve(this.finish(this.operation));
    } catch (error) {
      rejectAtAwait(error, this.resolve, this.reject);
    }
  }

  private hold(resolve: (value: T) => void, reject: (reason: unknown) => void): void {
    this.resolve = resolve;
    this.reject = reject;
  }
}

/** A `finish` that gives this value. */
export function constant<T>(value: T): () => T {
  return (itself<T>).bind(undefined, value);
}

function itself<T>(value: T): T {
  return value;
}
