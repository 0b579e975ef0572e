export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Runs every contender once a round, each round starting with the next, so that drift in the machine falls on all alike.
 * Returns each one's results, by name.
 */
export async function interleave(label, contenders, { rounds, seconds }) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  process.stderr.write(`${label} `);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      results[name].push(await contenders[name](seconds));
      process.stderr.write('.');
    }
  }
  process.stderr.write('\n');
  return results;
}
