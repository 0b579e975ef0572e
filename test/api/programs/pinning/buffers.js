// The kinds of buffer, and what a program can do to one while Hawser has it.
import { once } from 'node:events';
import { MessageChannel, Worker } from 'node:worker_threads';
import { alloc } from 'hawser';

const WASM_PAGE = 65536;
const roomy = (length) => ({ maxByteLength: 2 * length });

/** Each gives something with a zeroed `buffer` of at least that length. */
export const KINDS = {
  ordinary: (length) => ({ buffer: new ArrayBuffer(length) }),
  alloc: (length) => alloc(Uint8Array, length),
  resizable: (length) => ({ buffer: new ArrayBuffer(length, roomy(length)) }),
  shared: (length) => ({ buffer: new SharedArrayBuffer(length, roomy(length)) }),
  wasm: (length) => new WebAssembly.Memory({ initial: Math.ceil(length / WASM_PAGE) }),
};

const worker = new Worker(new URL('worker.js', import.meta.url));
const received = new Int32Array(new SharedArrayBuffer(4));
export const stopWorker = () => worker.terminate();

function toWorker(buffer, kept) {
  const { port1, port2 } = kept ? new MessageChannel() : {};
  Atomics.store(received, 0, 0);
  worker.postMessage({ buffer, received, port: port2 }, kept ? [buffer, port2] : [buffer]);
  Atomics.wait(received, 0, 0);
  return kept && once(port1, 'message').then(([heir]) => heir);
}

function toByteStream(buffer, kept) {
  let controller;
  const stream = new ReadableStream({ type: 'bytes', start: (given) => void (controller = given) });
  controller.enqueue(new Uint8Array(buffer));
  const chunk = stream.getReader().read();
  return kept && chunk.then(({ value }) => value.buffer);
}

/**
 * Each takes what KINDS gave, and whether the memory's next owner is to keep it. It gives that owner's buffer, or a
 * promise of that. Those that Node refuses for `alloc` memory throw, or leave the buffer as it was.
 */
export const MISHAPS = {
  structuredClone: ({ buffer }) => structuredClone(buffer, { transfer: [buffer] }),
  worker: ({ buffer }, kept) => toWorker(buffer, kept),
  byteStream: ({ buffer }, kept) => toByteStream(buffer, kept),
  transfer: ({ buffer }) => buffer.transfer(),
  transferShorter: ({ buffer }) => buffer.transfer(buffer.byteLength >> 1),
  transferLonger: ({ buffer }) => buffer.transfer(2 * buffer.byteLength),
  shrink: ({ buffer }) => (buffer.resize(0), buffer),
  shrinkAndRegrow({ buffer }) {
    const { byteLength } = buffer;
    buffer.resize(0);
    buffer.resize(byteLength);
    return buffer;
  },
  grow(owner) {
    const { buffer } = owner;
    if (owner instanceof WebAssembly.Memory) owner.grow(1);
    else if (buffer.growable) buffer.grow(buffer.maxByteLength);
    else buffer.resize(buffer.maxByteLength);
    return owner.buffer;
  },
  drop: () => undefined,
};

const transfers = ['structuredClone', 'worker', 'byteStream'];
if ('transfer' in ArrayBuffer.prototype) transfers.push('transfer', 'transferShorter', 'transferLonger');

/** What can befall each kind on this Node. */
export const MISHAPS_OF = {
  ordinary: [...transfers, 'drop'],
  alloc: [...transfers, 'drop'],
  resizable: [...transfers, 'shrink', 'shrinkAndRegrow', 'grow', 'drop'],
  shared: ['grow', 'drop'],
  wasm: ['grow', 'drop'],
};
