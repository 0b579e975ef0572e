function scramble(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return word ^ (word >>> 16);
}

/** A seeded generator: a counter passed through an avalanching mix. Not for secrets. */
export class Random {
  private counter: number = 0;
  private readonly stream: number;

  /** Equal seeds give equal sequences. */
  constructor(...seeds: readonly (number | string)[]) {
    let stream = 0;
    for (const byte of Buffer.from(seeds.join())) stream = scramble(stream + byte + 1);
    this.stream = stream;
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    this.counter = (this.counter + 0x9e3779b9) | 0;
    return (scramble(scramble(this.counter) ^ this.stream) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.fraction() * limit);
  }

  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }
}
