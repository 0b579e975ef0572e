// A section in a state. It is kept as the elements that it names, so that its layout in memory is free to change.
import { asSize } from '../base/bytes.js';
import { grid, listLayout, outlineOf } from '../data/layout.js';
import { Section } from '../data/section.js';
import type { TypedArray } from '../data/typed-array.js';
import type { Encoder } from './encoder.js';
import { Tag } from './format.js';

export function writeSection(
  out: Encoder,
  { array, layout, start, elementBytes, byteLength }: Section,
): void {
  const outline = layout === undefined ? { runBytes: byteLength, repeats: [] } : outlineOf(layout);
  out.byte('repeats' in outline ? Tag.Grid : Tag.Runs);
  out.item(array, 0);
  if ('repeats' in outline) {
    out.count(start);
    out.count(outline.runBytes / elementBytes);
    out.count(outline.repeats.length);
    for (const [count, strideBytes] of outline.repeats) {
      out.count(count);
      out.count(strideBytes / elementBytes);
    }
  } else {
    const { places, lengths } = outline;
    out.count(places.length);
    for (let run = 0; run < places.length; run++) {
      out.count(start + places[run] / elementBytes);
      out.count(lengths[run] / elementBytes);
    }
  }
}

/** @param next Gives the next count. */
export function readGrid(array: TypedArray, next: () => number): Section {
  const bytes = array.BYTES_PER_ELEMENT;
  const start = next();
  let elements = next();
  let end = start + elements;
  grid.begin(elements * bytes);
  for (let left = next(); left > 0; left--) {
    const [count, stride] = [next(), next()];
    grid.repeat(count, stride * bytes);
    elements *= count;
    end += (count - 1) * stride;
  }
  return new Section(array, grid.finish(), asSize(start), asSize(end), bytes, elements);
}

/** The runs are not held to the array's length, which may have shrunk. A call that uses the section checks that. */
export function readRuns(array: TypedArray, next: () => number): Section {
  const bytes = array.BYTES_PER_ELEMENT;
  const offsets = new Float64Array(next());
  const lengths = new Float64Array(offsets.length);
  let [start, end, elements] = [Infinity, 0, 0];
  for (let run = 0; run < offsets.length; run++) {
    start = Math.min(start, (offsets[run] = next()));
    elements += lengths[run] = next();
    end = Math.max(end, offsets[run] + lengths[run]);
  }
  const layout = listLayout(offsets, lengths, start, bytes);
  return new Section(array, layout, asSize(start), asSize(end), bytes, elements);
}
