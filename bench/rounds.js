export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function geometricMean(values) {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

/** Compares figures of the same round, so that drift in the machine cancels. */
export function paired(ours, theirs, compare = (a, b) => a / b) {
  const values = ours.map((figure, round) => compare(figure, theirs[round]));
  return { middle: median(values), least: Math.min(...values), most: Math.max(...values) };
}

/** The order of a round's turns: each round starts with the next contender. */
export function inTurn(contenders, round) {
  return contenders.map((_, turn) => contenders[(round + turn) % contenders.length]);
}

/** Runs every contender once a round, and returns each one's results, by name. */
export async function interleave(label, contenders, rounds) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  process.stderr.write(`${label} `);
  for (let round = 0; round < rounds; round++) {
    for (const name of inTurn(names, round)) results[name].push(await contenders[name]());
    process.stderr.write('.');
  }
  process.stderr.write('\n');
  return results;
}
