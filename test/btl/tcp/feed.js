// A writer and a reader on a local socket pair, with the test between them.
import { randomUUID } from 'node:crypto';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { PING } from '../../../dist/btl/tcp/framing.js';
import { FrameReader } from '../../../dist/btl/tcp/reader.js';
import { FrameWriter } from '../../../dist/btl/tcp/writer.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { sendFrame } from '../../support/frames.js';
import { pattern } from '../../support/pattern.js';

const name = randomUUID();
const listener = sockets.listenUnix(name);
const [near, far] = [sockets.connectUnix(name), sockets.accept(listener)];
const scratch = new Uint8Array(2 ** 21);

/** The stream of frames with payloads of these sizes. Each one's pattern is seeded by its index. */
export function encode(sizes) {
  const outlet = new FrameWriter(near, 0);
  let end = 0;
  for (const [id, size] of sizes.entries()) {
    if (size === PING) outlet.signal(PING);
    else sendFrame({ outlet }, new Int32Array(HEADER_WORDS).fill(id), pattern(size, id));
    end += sockets.read(far, scratch, end, scratch.length - end);
  }
  return scratch.slice(0, end);
}

export class Feed {
  payloads = [];
  /** The array in which each payload lay. */
  sources = [];
  asks = 0;

  constructor(placeOf) {
    this.reader = new FrameReader(far, undefined, {
      placeOf: (_rail, words, at, length) => ++this.asks && placeOf(words[at], length),
      receive: (_rail, _words, _at, bytes, offset, length) => {
        this.sources.push(bytes);
        this.payloads.push(bytes.slice(offset, offset + length));
      },
    });
  }

  push(bytes) {
    const { reader } = this;
    for (let at = 0; at < bytes.length;) {
      at += sockets.write(near, bytes, at, bytes.length - at);
      while (reader.ending === undefined && reader.fill() > 0) reader.deliver();
      while (sockets.read(far, scratch, 0, scratch.length) > 0);
    }
  }
}
