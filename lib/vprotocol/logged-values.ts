import { HawserError, messageOf } from '../base/errors.js';
import { Operation } from '../pml/operation.js';
import { decode, encode, type Encoded } from '../values/codec.js';
import { decodeState, encodeState } from '../values/state-list.js';
import { packThrown, type Thrown, unpackThrown } from '../values/thrown.js';
import { EventKind } from './events.js';
import type { Journal } from './journal.js';
import type { Settler } from './settler.js';
import type { Surroundings } from './surroundings.js';

type Outcome = readonly [threw: boolean, value: unknown];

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
    const determinant = journal.count('logged()', EventKind.Value);
    const call = journal.clock;
    if (determinant !== undefined) {
      const bytes = new Uint8Array(determinant.bytes);
      return determinant.values[0] ? this.awaited((settle) => settle(bytes)) : reveal(bytes);
    }

    const outcome = this.attempt(source);
    if (journal.clock !== call) {
      const message = `rank ${this.around.rank}: the function given to logged() may not call Hawser, since a replay does not run it`;
      this.around.fail(new HawserError('HAWSER_INVALID_STATE', message));
    }
    const [threw, promise] = outcome;
    if (threw || !(promise instanceof Promise)) return reveal(this.record(call, outcome, false));
    return this.awaited((settle) => {
      void promise.then(
        (value) => settle(this.record(call, [false, value], true)),
        (thrown) => settle(this.record(call, [true, thrown], true)),
      );
    });
  }

  /** For an outcome that a blocking call needs, which `logged` would give only through the event loop. It counts as a call. */
  reserve(name: string): { recorded: string | undefined; record(text: string): void } {
    const { journal } = this;
    const event = journal.count(name, EventKind.Value);
    const call = journal.clock;
    return {
      recorded: event && Buffer.from(event.bytes).toString(),
      record: (text) => journal.record(EventKind.Value, call, [], Buffer.from(text)),
    };
  }

  /** Ends the job, since a replay cannot get what the first run read. */
  fail(message: string): never {
    return this.around.fail(new HawserError('HAWSER_UNRECOVERABLE', message));
  }

  private attempt(source: () => unknown): Outcome {
    this.inSource = true;
    try {
      return [false, source()];
    } catch (thrown) {
      return [true, thrown];
    } finally {
      this.inSource = false;
    }
  }

  private record(call: number, outcome: Outcome, awaited: boolean): Uint8Array {
    let bytes;
    try {
      bytes = conceal(outcome);
    } catch (cause) {
      const message = `rank ${this.around.rank}: logged(): ${messageOf(cause)}`;
      bytes = conceal([true, new HawserError('HAWSER_INVALID_ARGUMENT', message)]);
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

/** A result is kept as a state is, so that its views share their memory as they do without recovery. */
function conceal([threw, value]: Outcome): Uint8Array {
  return encode([threw, ...encodeState(threw ? packThrown(value) : value, { name: 'result' })], Infinity)[0];
}

/** The first run also gets the copy, so that it cannot differ from a replay. */
function reveal(bytes: Uint8Array): unknown {
  const [threw, ...state] = decode([bytes]) as [boolean, ...Encoded];
  if (threw) throw unpackThrown(decodeState(state) as Thrown);
  return decodeState(state);
}
