// The wire format, as docs/wire-format.md gives it, for tests that read and forge frames.
import { HEADER_BYTES } from '../../dist/btl/btl.js';
import { crc32c } from '../../dist/lib/base/crc.js';

export const Word = {
  Checksum: 0,
  Kind: 1,
  Incarnations: 2,
  Vfrag: 3,
  Arrived: 4,
  Credit: 5,
  Message: 6,
  Offset: 7,
  Length: 9,
};
export const VFRAG_WINDOW = 4096;
export const KINDS = [
  ...[undefined, 'Eager', 'Rts', 'Cts', 'CtsPut', 'VouchRequest', 'RangeDone', 'Fragment'],
  ...['Abort', 'Fin', 'Void', 'Credit', 'Goodbye', 'Checksum', 'AckRequest', 'Ack'],
];

export function readFrame({ header }) {
  const word = header[Word.Kind];
  const kind = KINDS[word & 0xff];
  const [vfrag, index] = [header[Word.Vfrag], (word >>> 16) & 0xff];
  const place = kind === 'Ack' || kind === 'AckRequest' ? undefined : `${vfrag}:${index}`;
  return { kind, flags: word & 0xff00, vfrag, index, count: (word >>> 24) + 1, place };
}

/** Gives a frame the checksum that its bytes call for. */
export function seal(frame) {
  const { header, payload } = frame;
  frame.sealed = true;
  header[Word.Checksum] = crc32c(crc32c(0, header, 4, HEADER_BYTES - 4), payload, 0, payload.length);
}

/** Prints a line for each frame as it leaves. */
export function traceFrames(sim, print) {
  sim.network.trace = (frame) => {
    const { rail, from, to, header, payload } = frame;
    const { kind, flags, place, count } = readFrame(frame);
    const route = `${sim.clock.now.toFixed(4)} ${from}>${to} ${rail.device}`;
    const rest = `arrived ${header[Word.Arrived]} [${header.subarray(Word.Message).join(' ')}] +${payload.length}`;
    print(`${route} ${kind} 0x${flags.toString(16)}${place ? ` vfrag ${place}/${count}` : ''} ${rest}`);
  };
}
