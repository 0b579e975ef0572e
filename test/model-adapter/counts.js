// Reads the counts that processes keep in a fabric's memory.
import { closeSync, openSync, readSync } from 'node:fs';

const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

function readTallies(path, { countAt, talliesAt, stride }) {
  const fd = openSync(path, 'r');
  const count = new Uint32Array(1);
  readSync(fd, count, 0, count.byteLength, countAt);
  const length = stride / BigInt64Array.BYTES_PER_ELEMENT;
  const words = new BigInt64Array(count[0] * length);
  readSync(fd, words, 0, words.byteLength, talliesAt);
  closeSync(fd);
  return Array.from({ length: count[0] }, (_, i) =>
    Array.from(words.subarray(i * length, (i + 1) * length), Number),
  );
}

/** One entry for each context, and one with a `port` of -1 for each process. */
export function readCounts(path, layout) {
  const tallies = readTallies(path, layout).map(([process, pid, rank, port, ...values]) => ({
    ...{ process, pid, rank, port },
    values,
  }));
  // A process that is still joining has not yet written its number.
  return tallies.filter(({ process }) => process !== 0);
}

export function sumCounts(tallies, layout) {
  let column = 0;
  const take = (names, rename, combine) =>
    Object.fromEntries(names.map((name) => [rename(name), combine(column++)]));
  const sum = (i) => tallies.reduce((total, { values }) => total + values[i], 0);
  const calls = take(layout.calls, String, sum);
  const counts = take(layout.counts, camelCase, sum);
  const mtu = column + layout.last.indexOf('mtu');
  const connected = tallies.findLast(({ values }) => values[mtu] > 0);
  return { ...counts, calls, last: connected && take(layout.last, camelCase, (i) => connected.values[i]) };
}
