import assert from 'node:assert/strict';
import t from 'tap';
import { strided } from '../../../dist/lib/data/section.js';
import { smRail, verbsRail } from '../../sim/rails.js';
import { afterCopy, arrayFor, bytePlaces, stridedCut } from '../../support/sections.js';
import { rig } from '../dr/rig.js';

// More runs than an envelope could list.
const LENGTH = 300 * 4096;

async function send(rail, ...blockLengths) {
  const { sim } = rig({ rails: [rail], hostOf: () => 0 });
  const cuts = blockLengths.map((blockLength) =>
    stridedCut({ offset: 0, blocks: LENGTH / 8 / blockLength, blockLength, gap: 8 }),
  );
  const arrays = cuts.map((cut, rank) => arrayFor(cut, Float64Array, 'plain', rank === 0));
  await sim.run((comm) => {
    const section = strided(arrays[comm.rank], cuts[comm.rank].argument);
    return comm.rank === 0 ? comm.send(section, 1) : comm.recv(section, 0);
  });
  const [from, to] = cuts.map((cut, rank) => bytePlaces(cut, arrays[rank]));
  assert.ok(Buffer.from(arrays[1].buffer).equals(afterCopy(arrays[0], from, arrays[1], to)));
  return { puts: sim.total('puts'), gets: sim.total('gets'), retransmits: sim.total('retransmits') };
}

for (const rail of [smRail, verbsRail]) {
  t.test(`${rail().btl}: long runs go by RDMA, and short ones never do`, async (t) => {
    const whole = LENGTH / 8;
    for (const ends of [
      [512, whole],
      [whole, 512],
      [512, 768],
    ]) {
      const { puts, gets, retransmits } = await send(rail(), ...ends);
      t.ok(puts + gets >= 290, `${ends}: ${puts} puts and ${gets} gets`);
      t.equal(retransmits, 0);
    }
    for (const ends of [
      [2, 512],
      [512, 2],
    ])
      t.match(await send(rail(), ...ends), { puts: 0, gets: 0 });
  });

  t.test(`${rail().btl}: a range arrives whole when the put of one of its runs is refused`, async (t) => {
    const { puts } = await send(rail({ refusal: 0.2 }), 512, LENGTH / 8);
    t.ok(puts > 0 && puts < 290, `${puts} puts`);
  });
}
