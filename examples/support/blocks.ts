export interface Block {
  start: number;
  length: number;
}

/** Part `index` of `total` things cut into `parts` nearly equal runs. */
export function blockOf(total: number, parts: number, index: number): Block {
  const start = Math.floor((total * index) / parts);
  return { start, length: Math.floor((total * (index + 1)) / parts) - start };
}
