// The names in a checkpoint folder. It may hold the user's own files too, so all of Hawser's begin with "hawser".
import { readdirSync } from 'node:fs';
import { join } from 'node:path';

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

const GENERATION = /^hawser-generation-([1-9]\d{0,14})$/;
const PARTIAL = 'hawser-partial-';

export function rankFileName(rank: number): string {
  return `rank-${rank}.state`;
}

export class Folder {
  constructor(readonly path: string) {}

  get lock(): string {
    return join(this.path, 'hawser.lock');
  }

  /** Only a whole generation ever has this name. */
  generation(number: number): string {
    return join(this.path, `hawser-generation-${number}`);
  }

  /** A generation that is being written, or removed. `id` begins with its launch's. */
  partial(id: string): string {
    return join(this.path, PARTIAL + id);
  }

  /** Newest first. */
  generations(): number[] {
    return readdirSync(this.path)
      .flatMap((name) => GENERATION.exec(name)?.[1] ?? [])
      .map(Number)
      .sort((a, b) => b - a);
  }

  /** The ids of the partial generations. */
  partials(): string[] {
    return readdirSync(this.path)
      .filter((name) => name.startsWith(PARTIAL))
      .map((name) => name.slice(PARTIAL.length));
  }
}
