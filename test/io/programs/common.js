import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** This rank's columns of a matrix, so that runs are short. Each element holds its index, plus `base`. */
export function columns({ rank, size: ranks }, rows, width, base = 0) {
  const box = { shape: [rows, width * ranks], start: [0, width * rank], size: [rows, width] };
  const data = new Float64Array(rows * width);
  for (let row = 0, at = 0; row < rows; row++)
    for (let column = 0; column < width; column++) data[at++] = base + (row * ranks + rank) * width + column;
  return { box, data };
}

/** This rank's stretch of a vector, which is one run. */
export function stretch({ rank, size: ranks }, length, base = 0) {
  const box = { shape: [length * ranks], start: [length * rank], size: [length] };
  return { box, data: new Float64Array(length).map((_, index) => base + length * rank + index) };
}

/** The `base` of a whole file that holds such an array. */
export function baseIn(path) {
  const values = new Float64Array(new Uint8Array(readFileSync(path).subarray(128)).buffer);
  return values.every((value, index) => value === values[0] + index) ? values[0] : 'mixed';
}

/** Makes this process's writes fail past an offset, as on a full disk. */
export function limitFiles(bytes) {
  execFileSync('prlimit', ['--pid', String(process.pid), `--fsize=${bytes}:`]);
}

/** The error's code, cause and message, or 'ok'. */
export async function errorOf(attempt) {
  try {
    await attempt();
    return 'ok';
  } catch ({ code, cause, message }) {
    return `${code}${cause ? ` ${cause.code}` : ''}: ${message.replaceAll(`${process.cwd()}/`, '')}`;
  }
}
