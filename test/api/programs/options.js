// Gives every public call an option that it does not know.
import * as hawser from 'hawser';
import { play } from './scene.js';

const { NO_RANK } = hawser;
const UNKNOWN = { colour: 'red' };
const cell = () => new Int32Array(1);
const same = (names, ...args) => names.split(' ').map((name) => [name, args]);

/** The error's code if it names the option, and otherwise what happened. */
async function refusal(call) {
  try {
    await call();
    return 'ignored';
  } catch (error) {
    return error.message.includes('colour') ? error.code : error.message;
  }
}

/** Tries each call and its Sync twin. */
async function tryAll(outcomes, label, target, calls) {
  for (const [name, args] of calls.flat()) {
    for (const call of [name, `${name}Sync`].filter((call) => call in target)) {
      outcomes[`${label}.${call}`] = await refusal(() => target[call](...args, UNKNOWN));
    }
  }
}

await play({
  async all(world) {
    const outcomes = {};
    const grid = await world.cartesian([1]);
    await tryAll(outcomes, 'comm', grid, [
      same('send isend sendInit recv irecv recvInit sendValue', cell(), NO_RANK, 0),
      same('probe iprobe recvValue', NO_RANK, 0),
      same('recvArray', Int32Array, NO_RANK, 0),
      same('sendrecv', cell(), NO_RANK, cell(), NO_RANK, 0, 0),
      same('barrier dup hostPlace dump free'),
      same('bcast', cell(), 0),
      same('allreduce scan exscan', cell(), cell(), 'sum'),
      same('reduce', cell(), cell(), 'sum', 0),
      same('allreduceLoc reduceScatter', cell(), cell(), 'min', undefined),
      same('gather scatter', cell(), cell(), 0, undefined),
      same('allgather alltoall', cell(), cell(), undefined),
      same('bcastValue gatherValue scatterValue', [1], 0),
      same('allgatherValue alltoallValue cartesian', [1]),
      same('allreduceValue scanValue exscanValue', 1, 'sum'),
      same('reduceValue', 1, 'sum', 0),
      same('split shift', 0, 0),
      same('splitByHost coordsOf', 0),
      same('rankOf', [0]),
      same('subgrid', [true]),
    ]);
    await tryAll(outcomes, 'request', world.irecv(cell(), NO_RANK), [same('wait test cancel')]);
    await tryAll(outcomes, 'persistent', world.recvInit(cell(), NO_RANK), [same('wait test cancel start')]);
    await tryAll(outcomes, 'pending', world.barrier(), [same('test waitSync')]);
    const shape = { blocks: 1, blockLength: 1, stride: 1 };
    await tryAll(outcomes, 'hawser', hawser, [
      same('waitAll waitAny waitSome testAll testAny testSome startAll', []),
      same('alloc', Int32Array, 1),
      same('strided', cell(), shape),
      same('init finalize stats restore progress'),
      same('checkpoint logged', cell),
      same('withPool', world, {}, cell, 0),
    ]);
    await hawser.withPool(world, { cell }, (pool) =>
      tryAll(outcomes, 'pool', pool, [same('map imap imapUnordered', 'cell', [])]),
    );
    const layout = { counts: [1] };
    const within = {
      shape: () => hawser.strided(cell(), { ...shape, ...UNKNOWN }),
      gather: () => world.gather(cell(), cell(), 0, { ...layout, ...UNKNOWN }),
      reduceScatter: () => world.reduceScatter(cell(), cell(), 'sum', { ...layout, ...UNKNOWN }),
      layouts: () => world.alltoall(cell(), cell(), { send: layout, recv: layout, ...UNKNOWN }),
    };
    for (const [name, call] of Object.entries(within)) outcomes[name] = await refusal(call);
    return outcomes;
  },
});
