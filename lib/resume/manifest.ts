// What a generation holds. docs/resuming.md gives the format.
import { closeSync, fsyncSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HawserError } from '../base/errors.js';
import { packageVersion } from '../base/package.js';
import { Damage, refuseUnread } from './failure.js';
import { PRIVATE_FILE } from './folder.js';

/** Of everything in a generation, down to its values. Every later release must still read each earlier version. */
export const FORMAT_VERSION = 1;
export const MANIFEST = 'manifest.json';

/** What a rank's file must be. */
export interface FileSums {
  readonly bytes: number;
  /** Of the header, the body and the table, which must be sound before memory is set aside for the rest. */
  readonly headCrc32c: number;
  readonly crc32c: number;
}

export interface Manifest {
  /** Of the launch and the call that saved it. */
  readonly id: string;
  /** By rank. */
  readonly files: readonly FileSums[];
}

let writer: { hawser: string; node: string } | undefined;

export function writeManifest(generation: string, { id, files }: Manifest): void {
  writer ??= { hawser: packageVersion(), node: process.versions.node };
  const manifest = { version: FORMAT_VERSION, id, saved: new Date(), ...writer, ranks: files.length, files };
  const fd = openSync(join(generation, MANIFEST), 'w', PRIVATE_FILE);
  try {
    writeFileSync(fd, `${JSON.stringify(manifest, undefined, 2)}\n`);
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** It needs no checksum of its own, since all that matters in it is compared with the ranks' files. */
export function readManifest(generation: string): Manifest & { readonly node: string } {
  const path = join(generation, MANIFEST);
  let manifest;
  try {
    manifest = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    if (!(error instanceof SyntaxError)) refuseUnread(path, error);
  }
  const { version, id, node, ranks, files } = manifest ?? {};
  if (Number.isInteger(version) && version > FORMAT_VERSION) {
    const message = `${generation} has format version ${version}, and this Hawser reads up to ${FORMAT_VERSION}: resume it with a newer Hawser`;
    throw new HawserError('HAWSER_UNRECOVERABLE', message);
  }
  if (version !== FORMAT_VERSION || !Array.isArray(files) || files.length !== ranks || !files.every(isSums))
    throw new Damage(`${path} is damaged`);
  return { id: String(id), node: String(node), files };
}

function isSums(file: Partial<FileSums> | null): boolean {
  return [file?.bytes, file?.headCrc32c, file?.crc32c].every(Number.isSafeInteger);
}
