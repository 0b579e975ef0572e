// Data-parallel training of a small network. Each layer's gradient is summed while the layers below compute theirs.
//   hawser run -n 4 examples/train.ts [--steps 200]
import { parseArgs } from 'node:util';
import { init, progress, waitAll } from 'hawser';
import { digestOf } from './support/digest.js';
import { NasRandom } from './support/nas-random.js';
import { wholeNumber } from './support/options.js';

const { values: flags } = parseArgs({ options: { steps: { type: 'string', default: '200' } } });
const steps = wholeNumber('steps', flags.steps, 2);
const WIDTHS = [2, 24, 24, 1];
const SAMPLES = 128;
const RATE = 0.1;

/** tanh(W x + b). Each output has a row of weights, which ends in its bias. */
class Layer {
  readonly weights: Float64Array;
  readonly gradient: Float64Array;

  constructor(
    inputs: number,
    private readonly outputs: number,
    random: NasRandom,
  ) {
    const length = (inputs + 1) * outputs;
    this.weights = Float64Array.from({ length }, () => (2 * random.next() - 1) / Math.sqrt(inputs));
    this.gradient = new Float64Array(length);
  }

  forward(input: number[]): number[] {
    return Array.from({ length: this.outputs }, (_, output) => {
      const row = output * (input.length + 1);
      return Math.tanh(
        input.reduce((sum, x, i) => sum + this.weights[row + i] * x, this.weights[row + input.length]),
      );
    });
  }

  /** Adds one sample to the gradient. Turns the loss's slope at the output into its slope at the input. */
  backward(input: number[], output: number[], slope: number[]): number[] {
    const below = input.map(() => 0);
    output.forEach((y, j) => {
      const row = j * (input.length + 1);
      const delta = slope[j] * (1 - y * y);
      for (let i = 0; i < input.length; i++) {
        this.gradient[row + i] += delta * input[i];
        below[i] += delta * this.weights[row + i];
      }
      this.gradient[row + input.length] += delta;
    });
    return below;
  }

  descend(rate: number): void {
    for (let i = 0; i < this.weights.length; i++) this.weights[i] -= rate * this.gradient[i];
    this.gradient.fill(0);
  }
}

const world = await init();
// One seed gives every rank the same weights. Each keeps its own share of the samples.
const random = new NasRandom(314159265);
const layers = WIDTHS.slice(1).map((outputs, i) => new Layer(WIDTHS[i], outputs, random));
const samples = Array.from({ length: SAMPLES }, () => [2 * random.next() - 1, 2 * random.next() - 1]).filter(
  (_, i) => i % world.size === world.rank,
);
const targets = samples.map(([x, y]) => 0.8 * Math.sin(2 * x + y));

const losses: number[] = [];
for (let step = 0; step < steps; step++) {
  const values = [samples];
  for (const layer of layers) values.push(values.at(-1)!.map((input) => layer.forward(input)));
  let slopes = values.at(-1)!.map(([output], sample) => [output - targets[sample]]);
  const loss = Float64Array.of(slopes.reduce((sum, [error]) => sum + error ** 2 / SAMPLES, 0));

  const sums = [world.allreduce(loss, loss, 'sum')];
  for (let i = layers.length - 1; i >= 0; i--) {
    slopes = slopes.map((slope, sample) => {
      progress();
      return layers[i].backward(values[i][sample], values[i + 1][sample], slope);
    });
    sums.push(world.allreduce(layers[i].gradient, layers[i].gradient, 'sum'));
  }
  await waitAll(sums);
  for (const layer of layers) layer.descend(RATE / SAMPLES);
  losses.push(loss[0]);
}

const digests = await world.gatherValue(
  digestOf(Float64Array.from(layers.flatMap(({ weights }) => [...weights]))),
);
if (digests) {
  const [first, last] = [losses[0], losses.at(-1)!];
  console.log(`train: loss from ${first.toFixed(5)} to ${last.toFixed(5)} in ${steps} steps`);
  if (!(last < first)) throw new Error('train: the loss did not fall');
  if (new Set(digests).size > 1) throw new Error(`train: the ranks' weights differ: ${digests.join(' ')}`);
  console.log(`train: ok, the same weights on ${world.size} ranks, digest ${digests[0]}`);
}
