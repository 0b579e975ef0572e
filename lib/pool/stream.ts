/** A task's result, or a call that throws what the task threw. */
type Outcome<R> = () => R;

export interface StreamLimits {
  /** Tasks submitted and not finished. */
  readonly running: number;
  /** Tasks submitted and not yet taken by the reader. */
  readonly ahead: number;
}

/** Runs `start` on each item, drawing them only as they are needed. Once one has failed, no more are drawn. */
export async function* stream<I, R>(
  items: Iterable<I> | AsyncIterable<I>,
  start: (item: I) => Promise<R>,
  ordered: boolean,
  limits: StreamLimits,
): AsyncGenerator<R, void, undefined> {
  const outcomes = new Map<number, Outcome<R>>();
  const [reader, feeder] = [new Signal(), new Signal()];
  let [started, finished, taken] = [0, 0, 0];
  let [feeding, wanted] = [true, true];

  const watch = (task: Promise<R>): void => {
    const index = started++;
    const finish = (outcome: Outcome<R>): void => {
      outcomes.set(ordered ? index : finished, outcome);
      finished++;
      reader.raise();
      feeder.raise();
    };
    task.then(
      (result) => finish(() => result),
      (thrown) => {
        wanted = false;
        finish(() => {
          throw thrown;
        });
      },
    );
  };

  const feed = async (): Promise<void> => {
    try {
      for await (const item of items) {
        if (wanted) watch(start(item));
        while (wanted && (started - finished >= limits.running || started - taken >= limits.ahead)) {
          await feeder.wait();
        }
        if (!wanted) break;
      }
    } catch (thrown) {
      watch(Promise.reject(thrown));
    }
    feeding = false;
    reader.raise();
  };

  void feed();
  try {
    while (feeding || taken < started) {
      const outcome = outcomes.get(taken);
      if (outcome === undefined) {
        await reader.wait();
        continue;
      }
      outcomes.delete(taken++);
      feeder.raise();
      yield outcome();
    }
  } finally {
    wanted = false;
    feeder.raise();
  }
}

/** Wakes one waiter, if there is one. */
class Signal {
  raise: () => void = () => {};

  wait(): Promise<void> {
    return new Promise((resolve) => (this.raise = resolve));
  }
}
