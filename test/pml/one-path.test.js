import t from 'tap';
import { NO_RANK } from '../../dist/lib/comm/checks.js';
import { smRail, tcpRail, verbsRail } from '../sim/rails.js';
import { Simulation } from '../sim/simulation.js';
import { checkPattern, fillPattern } from '../support/pattern.js';

const LENGTHS = [0, 8, 128, 136, 256, 264, 1024, 1032, 20_000, 8];
const TYPES = [Buffer, Int8Array, Uint16Array, Float32Array, Float64Array, BigUint64Array, DataView];
const VIEWS = {
  ArrayBuffer: (buffer) => buffer,
  ...Object.fromEntries(
    TYPES.map((Type) => [Type.name, (buffer) => (Type === Buffer ? Buffer.from(buffer) : new Type(buffer))]),
  ),
};

/** Each makes an array of some length in bytes. */
const HISTORIES = {
  new: (make) => make,
  reused(make) {
    const arrays = new Map();
    return (length) => arrays.get(length) ?? arrays.set(length, make(length)).get(length);
  },
  'reused among hundreds': (make, comm) => {
    const reused = HISTORIES.reused(make);
    return (length) => {
      for (let count = 0; count < 200; count++) comm.isend(new Uint8Array(8), NO_RANK);
      return reused(length);
    };
  },
};

/** Every frame, put and get of an exchange, as text. */
async function trafficOf(rail, view, history, options) {
  const sim = new Simulation({ size: 2, rails: [rail], ...options });
  const traffic = [];
  sim.network.trace = ({ from, header, payload }) =>
    traffic.push(`${from}: ${header} ${Buffer.from(payload).toString('base64')}`);
  sim.network.onTransfer = ({ from, kind, keyOffset, span }) =>
    void traffic.push(`${from}: ${kind} ${keyOffset} ${span.length}`);
  await sim.run(async (comm) => {
    const arrayOf = history((length) => view(new ArrayBuffer(length)), comm);
    for (const [id, length] of [...LENGTHS, ...LENGTHS].entries()) {
      const array = arrayOf(length);
      const bytes = new Uint8Array(array.buffer ?? array);
      if (comm.rank === 0) fillPattern(bytes, id);
      await (comm.rank === 0 ? comm.send(array, 1) : comm.recv(array, 0));
      checkPattern(bytes, id);
    }
  });
  return traffic;
}

for (const rail of [smRail(), tcpRail(), verbsRail()]) {
  for (const options of [{}, { recovery: {} }]) {
    t.test(
      `${rail.btl}${options.recovery ? ' under recovery' : ''}: an array's type and history never change what is sent`,
      async (t) => {
        const expected = await trafficOf(rail, (buffer) => new Uint8Array(buffer), HISTORIES.new, options);
        t.ok(expected.length > 2 * LENGTHS.length);
        for (const [type, view] of Object.entries(VIEWS)) {
          for (const [name, history] of Object.entries(HISTORIES))
            t.equal(
              (await trafficOf(rail, view, history, options)).join('\n'),
              expected.join('\n'),
              `${type}, ${name}`,
            );
        }
      },
    );
  }
}
