// A pipeline takes a round for each segment and one more for each rank, so it needs several segments a rank.
const SEGMENTS_A_RANK = 4;
const MIN_SEGMENT_BYTES = 16 * 1024;
const MAX_SEGMENT_BYTES = 512 * 1024;

export function suitsPipeline(bytes: number, size: number): boolean {
  return bytes >= size * SEGMENTS_A_RANK * MIN_SEGMENT_BYTES;
}

/** In bytes, and a multiple of every element's size. */
export function pipelineSegment(bytes: number, size: number): number {
  const units = Math.floor(bytes / (size * SEGMENTS_A_RANK * MIN_SEGMENT_BYTES));
  return Math.min(units * MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES);
}
