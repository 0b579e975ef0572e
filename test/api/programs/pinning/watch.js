// Counts what the addon does with each buffer, and keeps none of them alive.
import { nativeModule } from '../../../../dist/lib/base/addon.js';

const records = new WeakMap();
const pins = new Map();
const collected = new FinalizationRegistry(() => alive--);
let alive = 0;

export const pinsHeld = () => pins.size;
export const buffersAlive = () => alive;

/** Gives the counts for a buffer, which go on changing. */
export function watch(buffer) {
  const record = { pinned: 0, everPinned: false, copiedDirectly: 0, readInPlace: 0 };
  records.set(buffer, record);
  collected.register(buffer);
  alive++;
  return record;
}

function after(module, name, note) {
  const real = module[name];
  module[name] = (...args) => {
    const result = real(...args);
    note(result, ...args);
    return result;
  };
}

after(nativeModule('pin'), 'hold', (pin, buffer) => {
  const record = records.get(buffer) ?? { pinned: 0 };
  record.pinned++;
  record.everPinned = true;
  pins.set(pin, record);
});
after(nativeModule('pin'), 'release', (result, pin) => {
  pins.get(pin).pinned--;
  pins.delete(pin);
});
after(nativeModule('sm'), 'copy', (error, pid, witness, remote, bytes, offset, length) => {
  const record = records.get(bytes.buffer);
  if (record !== undefined && error === 0) record.copiedDirectly += length;
});
after(nativeModule('sockets'), 'read', (count, fd, bytes) => {
  const record = records.get(bytes.buffer);
  if (record !== undefined && count > 0) record.readInPlace += count;
});
