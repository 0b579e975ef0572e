// A .npy file that one rank has open for reading.
import { HawserError } from '../base/errors.js';
import type { Procedure } from '../coll/runner.js';
import { type Claim, showList } from './claims.js';
import { keptPath } from './draft.js';
import { notRegular } from './errors.js';
import { type Files, Op } from './files.js';
import { FOR_READING } from './info.js';
import { bytesOf, HEAD_BYTES, type Header, parseHeader } from './npy.js';
import { layoutOf, offsetOf, type Region, volumeOf } from './regions.js';

export interface Opened {
  readonly header: Header;
  readonly version: string;
}

const SWAPS = { 2: 'swap16', 4: 'swap32', 8: 'swap64' } as const;

export class Source {
  private fd: number | undefined = undefined;
  private readonly action: string;

  constructor(
    private readonly files: Files,
    private readonly array: Claim,
  ) {
    this.action = `read ${array.path}`;
  }

  /** Throws unless it holds an array of the type and shape that the ranks expect. */
  *open(): Procedure<Opened> {
    const { files, action } = this;
    const { path, type, shape } = this.array;
    const fd = (this.fd = yield* files.run(action, { op: Op.Open, path, number: FOR_READING }));
    const status = yield* files.status({ fd });
    if (!status?.regular) throw notRegular(path);
    const bytes = Buffer.allocUnsafe(Math.min(status.size, HEAD_BYTES));
    const length = yield* files.run(action, { op: Op.Read, fd, bytes });
    const header = parseHeader(path, bytes.subarray(0, length), status.size);
    if (header.type !== type)
      throw new HawserError('HAWSER_TYPE_MISMATCH', `${path} needs a ${header.type}, but into is a ${type}`);
    if (String(header.shape) !== String(shape)) {
      const found = `${showList(header.shape)}${header.complex ? ', with its complex numbers as pairs' : ''}`;
      throw new HawserError(
        'HAWSER_INVALID_ARGUMENT',
        `${path} has shape ${found}, but box.shape is ${showList(shape)}`,
      );
    }
    return { header, version: status.version };
  }

  /** Opens the version that an earlier incarnation read. */
  *reopen(version: string): Procedure {
    const { files } = this;
    const { path } = this.array;
    for (const each of [path, yield* keptPath(files, path, version)]) {
      const fd = yield* files.attempt({ op: Op.Open, path: each, number: FOR_READING });
      if (fd < 0) continue;
      this.fd = fd;
      if ((yield* files.status({ fd }))?.version === version) return;
      yield* this.close();
    }
    throw new HawserError('HAWSER_STORAGE', `${path} has changed or gone since`);
  }

  /** Throws if the path now names another version. */
  *checkCurrent(version: string): Procedure {
    const { path } = this.array;
    if ((yield* this.files.status({ path }))?.version === version) return;
    throw new HawserError('HAWSER_STORAGE', `${path} was changed while the ranks were opening it`);
  }

  /** Puts a tile's elements end to end, in this machine's byte order. Regions are in the file's order. */
  *read({ offset, bigEndian, type }: Header, whole: Region, tile: Region, into: Uint8Array): Procedure {
    const bytes = Buffer.from(into.buffer, into.byteOffset, volumeOf(tile));
    const job = { op: Op.Read, fd: this.fd, number: offset + offsetOf(tile, whole), bytes };
    if ((yield* this.files.run(this.action, { ...job, layout: layoutOf(tile, whole) })) < bytes.length)
      throw new HawserError('HAWSER_STORAGE', `${this.array.path} was cut short while it was being read`);
    if (bigEndian) bytes[SWAPS[bytesOf(type) as 2 | 4 | 8]]();
  }

  *close(): Procedure {
    const { fd } = this;
    this.fd = undefined;
    if (fd !== undefined) yield* this.files.attempt({ op: Op.Close, fd });
  }
}
