// A pool's tasks, with results of every kind. The order in which they finish is up to timing.
import { init, withPool } from 'hawser';

const tasks = {
  square(number) {
    if (number % 10 === 0) throw new RangeError(`no ${number}`);
    return { square: number ** 2 };
  },
};
await withPool(await init(), tasks, async (pool) => {
  let sum = 0;
  const take = (number) =>
    pool.submit('square', number).then(
      ({ square }) => (sum += square),
      ({ message }) => console.log(message),
    );
  await Promise.all(Array.from({ length: 100 }, (_, number) => take(number)));
  console.log(sum);
});
