import { deserialize, serialize } from 'node:v8';
import { HawserError, messageOf } from '../base/errors.js';
import { Operation } from '../pml/operation.js';
import { EventKind } from './events.js';
import type { Journal } from './journal.js';
import type { Settler } from './settler.js';
import type { Surroundings } from './surroundings.js';

/** Cloning keeps an error's class and message, but not its `code` and the like. */
type Outcome = { value: unknown } | { thrown: unknown; fields: object };

/** Logs what the program reads from outside: clocks, random numbers, files, and how its own promises settle. */
export class LoggedValues {
  private inSource: boolean = false;

  constructor(
    private readonly around: Surroundings,
    private readonly journal: Journal,
    private readonly settler: Settler,
  ) {}

  logged(source: () => unknown): unknown {
    if (this.inSource) return source();
    const { journal } = this;
    const fate = journal.count('logged()', EventKind.Value);
    const call = journal.clock;
    if (fate !== undefined) {
      const bytes = new Uint8Array(fate.bytes);
      return fate.values[0] ? this.awaited((settle) => settle(bytes)) : reveal(bytes);
    }

    const outcome = this.attempt(source);
    if (journal.clock !== call) {
      const message = `rank ${this.around.rank}: the function given to logged() may not call Hawser, since a replay does not run it`;
      this.around.fail(new HawserError('HAWSER_INVALID_STATE', message));
    }
    if (!('value' in outcome && outcome.value instanceof Promise))
      return reveal(this.record(call, outcome, false));
    const promise = outcome.value;
    return this.awaited((settle) => {
      void promise
        .then((value) => ({ value }), failure)
        .then((later) => settle(this.record(call, later, true)));
    });
  }

  private attempt(source: () => unknown): Outcome {
    this.inSource = true;
    try {
      return { value: source() };
    } catch (thrown) {
      return failure(thrown);
    } finally {
      this.inSource = false;
    }
  }

  private record(call: number, outcome: Outcome, awaited: boolean): Uint8Array {
    let bytes;
    try {
      bytes = serialize(outcome);
    } catch (cause) {
      const message = `rank ${this.around.rank}: logged() takes only what node:v8 can serialise: ${messageOf(cause)}`;
      bytes = serialize({ refusal: message });
    }
    this.journal.record(EventKind.Value, call, [Number(awaited)], bytes);
    return bytes;
  }

  private awaited(start: (settle: (bytes: Uint8Array) => void) => void): Promise<unknown> {
    const operation = new Operation();
    let result: Uint8Array;
    start((bytes) => {
      result = bytes;
      operation.complete();
    });
    return this.settler.promise(operation, () => reveal(result));
  }
}

function failure(thrown: unknown): Outcome {
  return { thrown, fields: thrown instanceof Error ? { ...thrown } : {} };
}

/** The first run also gets the copy, so that it cannot differ from a replay. */
function reveal(bytes: Uint8Array): unknown {
  const outcome: Outcome | { refusal: string } = deserialize(bytes);
  if ('value' in outcome) return outcome.value;
  if ('refusal' in outcome) throw new HawserError('HAWSER_INVALID_ARGUMENT', outcome.refusal);
  throw outcome.thrown instanceof Error ? Object.assign(outcome.thrown, outcome.fields) : outcome.thrown;
}
