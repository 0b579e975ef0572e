// The program that mean.test.mjs tests. Each rank sums its share of the numbers.
export default async function mean(world, numbers) {
  const mine = numbers.filter((_, index) => index % world.size === world.rank);
  if (mine.some(Number.isNaN)) throw new RangeError('a number is NaN');
  const sum = mine.reduce((total, number) => total + number, 0);
  return (await world.allreduceValue(sum, 'sum')) / numbers.length;
}
