// Log-log plots by message size, as SVG.
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [720, 400, 64, 690, 56, 360];
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7'];

export function sizeLabel(bytes) {
  const power = [2, 1].find((p) => bytes % 1024 ** p === 0) ?? 0;
  return `${bytes / 1024 ** power} ${['B', 'KiB', 'MiB'][power]}`;
}

function logScale(min, max, from, to) {
  return (value) => Math.round(from + ((to - from) * Math.log(value / min)) / Math.log(max / min));
}

function powers(base, min, max) {
  const found = [];
  for (let value = min; value <= max * 1.01; value *= base) found.push(Number(value.toPrecision(12)));
  return found;
}

function text(x, y, anchor, words, colour = '#222') {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}" fill="${colour}">${words}</text>`;
}

/** @param series For each name, one value a size. */
export function plot(title, sizes, series) {
  const values = Object.values(series).flat();
  const low = 10 ** Math.floor(Math.log10(Math.min(...values)));
  const high = 10 ** Math.ceil(Math.log10(Math.max(...values)));
  const x = logScale(sizes[0], sizes.at(-1), LEFT, RIGHT);
  const y = logScale(low, high, BOTTOM, TOP);
  const parts = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="12">`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="white"/>`,
    `<text x="${LEFT}" y="22" font-size="15">${title}</text>`,
    ...powers(4, sizes[0], sizes.at(-1)).map(
      (size) =>
        `<path d="M${x(size)} ${TOP}V${BOTTOM}" stroke="#ddd"/>${text(x(size), BOTTOM + 18, 'middle', sizeLabel(size).replace(/iB| /g, ''))}`,
    ),
    text((LEFT + RIGHT) / 2, HEIGHT - 6, 'middle', 'message size'),
    ...powers(10, low, high).map(
      (value) =>
        `<path d="M${LEFT} ${y(value)}H${RIGHT}" stroke="#ddd"/>${text(LEFT - 6, y(value) + 4, 'end', value)}`,
    ),
    ...Object.entries(series).map(([name, figures], index) => {
      const points = figures.map((figure, i) => `${x(sizes[i])},${y(figure)}`).join(' ');
      const legend = text(LEFT + 120 * index, 44, 'start', `━ ${name}`, COLOURS[index]);
      return `<polyline points="${points}" fill="none" stroke="${COLOURS[index]}" stroke-width="2"/>${legend}`;
    }),
  ];
  return `${parts.join('\n')}\n</svg>\n`;
}
