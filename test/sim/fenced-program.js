// Fenced epochs under recovery. Every process checks each epoch, replayed or not, against the one model.
import { ConflictingEpochs } from '../osc/conflicting-epochs.js';

export async function runFencedEpochs(world, self, plan) {
  const { sim } = self;
  const make = async (seed) => {
    const epochs = new ConflictingEpochs({ ...plan, seed, size: world.size });
    const window = await world.window(plan.Type, epochs.lengthOf(world.rank));
    return (epoch, ending) => epochs.run(window, world.rank, epoch, () => window[ending]());
  };
  const runEpoch = await make(plan.seed);
  let done = (plan.checkpointChance > 0 && self.restore()) || 0;
  while (done < plan.epochs) {
    const brief = done % 3 === plan.briefAt ? await make(`${plan.seed} ${done}`) : undefined;
    await Promise.all([runEpoch(done, 'fence'), brief?.(0, 'free')]);
    sim.count(self.incarnation > 0 ? 'epochsAfterRestarts' : 'fences');
    done++;
    // By the clock, as it were: a replay chooses other times.
    if (sim.random.chance(plan.checkpointChance)) self.checkpoint(done);
  }
  await runEpoch(done, 'free');
}
