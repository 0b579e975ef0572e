/**
 * Transforms in place, unscaled, along one axis of a row-major array of (re, im) pairs. The axis has `length` points,
 * a power of two, that lie `stride` numbers apart. `sign` is that of the exponent.
 */
export function fft(data: Float64Array, length: number, stride: number, sign: 1 | -1): void {
  const cos = Float64Array.from({ length }, (_, k) => Math.cos((2 * Math.PI * k) / length));
  const sin = Float64Array.from({ length }, (_, k) => sign * Math.sin((2 * Math.PI * k) / length));
  const reversed = new Int32Array(length);
  for (let k = 1; k < length; k++) reversed[k] = (reversed[k >> 1] >> 1) + (k & 1) * (length >> 1);
  const [re, im] = [new Float64Array(length), new Float64Array(length)];

  function transformLine(first: number): void {
    for (let k = 0; k < length; k++) {
      re[reversed[k]] = data[first + k * stride];
      im[reversed[k]] = data[first + k * stride + 1];
    }
    for (let half = 1, turn = length >> 1; half < length; half *= 2, turn >>= 1) {
      for (let k = 0; k < half; k++) {
        for (let a = k, b = k + half; b < length; a += 2 * half, b += 2 * half) {
          const turnedRe = re[b] * cos[k * turn] - im[b] * sin[k * turn];
          const turnedIm = re[b] * sin[k * turn] + im[b] * cos[k * turn];
          re[b] = re[a] - turnedRe;
          im[b] = im[a] - turnedIm;
          re[a] += turnedRe;
          im[a] += turnedIm;
        }
      }
    }
    for (let k = 0; k < length; k++) {
      data[first + k * stride] = re[k];
      data[first + k * stride + 1] = im[k];
    }
  }

  for (let plane = 0; plane < data.length; plane += length * stride) {
    for (let first = plane; first < plane + stride; first += 2) transformLine(first);
  }
}
