import { indexed, strided, subarray } from 'hawser';
import { boxCut, listCut, range, stridedCut } from '../../support/sections.js';

/** Sections of every kind. Two have `long` bytes of doubles: one in short runs, and one in long ones. */
export function cutsFor(long) {
  const many = Math.ceil(long / 24);
  return [
    stridedCut({ offset: 1, blocks: 0, blockLength: 3, gap: 1 }),
    stridedCut({ offset: 1, blocks: 5, blockLength: 1, gap: 2 }),
    stridedCut({ offset: 3, blocks: 4, blockLength: 2, gap: 0 }),
    stridedCut({ offset: 0, blocks: many, blockLength: 3, gap: 1 }),
    stridedCut({ offset: 2, blocks: 3, blockLength: many, gap: 5 }),
    boxCut([
      [1, 4, 0],
      [0, 5, 2],
      [2, 6, 1],
    ]),
    listCut(range(0, 40).map((index) => [7 * ((index * 11) % 40), index % 5])),
  ];
}

export const sectionOf = (array, { call, argument }) =>
  ({ strided, subarray, indexed })[call](array, argument);
