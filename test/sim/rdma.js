// Regions, puts and gets of a simulated rail. An adapter moves bytes whether or not either rank is running.
import assert from 'node:assert/strict';

const KEY_BYTES = 16;
/** How long an adapter retries over a cut link. */
const RETRY_MS = 500;

function declines(rail) {
  assert.notEqual(rail.state, 'closed', 'a forgotten rail was used');
  return rail.state !== 'up' || rail.network.random.chance(rail.spec.refusal);
}

/** A number that both ends of a link have. */
const pathOf = ({ btl, device }) =>
  [...(btl + device)].reduce((sum, letter) => (31 * sum + letter.charCodeAt()) | 0, 0);

export function expose(rail, span, access) {
  const { network } = rail;
  const address = network.memory.addressOf(span);
  if (declines(rail)) return undefined;
  const id = ++network.regionsMade;
  const region = { rail, span: { ...span }, address, access, writers: 0, touched: false };
  network.onExpose?.(region);
  network.regions.set(id, region);
  rail.regions.add(id);
  let seenUntouched = false;
  const untouched = () => (seenUntouched = !region.touched || network.random.chance(rail.spec.slippage));
  return {
    untouched: rail.spec.cpuCopies ? untouched : undefined,
    key: new Uint8Array(Float64Array.of(id, pathOf(rail)).buffer),
    close() {
      if (network.regions.delete(id) && seenUntouched && !region.touched) network.counts.reclaimed++;
      rail.regions.delete(id);
      return region.writers === 0;
    },
  };
}

/** The region that a key names, if it allows this transfer. */
function regionFor(rail, kind, key, keyOffset, length) {
  const [id] = new Float64Array(key.buffer);
  const region = rail.network.regions.get(id);
  const allowed = region?.rail === rail.far && region?.access === (kind === 'put' ? 'write' : 'read');
  if (allowed && keyOffset >= 0 && keyOffset + length <= region.span.length) return region;
  rail.network.counts.refusedKeys++;
  return undefined;
}

export function startTransfer(rail, kind, span, key, keyOffset, done) {
  const { network, clock, spec, epoch } = rail;
  assert(spec[kind], `this rail cannot ${kind}`);
  assert(span.length <= spec.maxRdmaSize, `a ${kind} of ${span.length} bytes is over the max RDMA size`);
  const { memory } = network;
  const local = memory.addressOf(span);
  if (declines(rail) || rail.far === undefined) return undefined;
  span = { ...span };
  key = new Uint8Array(key);
  if (key.length !== KEY_BYTES || new Float64Array(key.buffer)[1] !== pathOf(rail)) return undefined;
  network.counts[`${kind}s`]++;
  const made = { rail, from: rail.owner.rank, to: rail.peer, kind, span, keyOffset };
  const verdict = rail.owner.killed ? 'drop' : network.onTransfer?.(made);
  const delayMs = typeof verdict === 'number' ? verdict : 0;

  let cancelled = false;
  const transfer = { cancel: () => void (cancelled = true) };
  const finish = (ok, afterMs) => clock.after(afterMs, () => rail.report(() => cancelled || done(ok)));
  const find = () => regionFor(rail, kind, key, keyOffset, span.length);
  const within = ({ address }) => ({ ...address, start: address.start + keyOffset, length: span.length });
  if (verdict === 'drop') return transfer;

  if (spec.cpuCopies) {
    const region = find();
    if (region) region.touched = true;
    if (region && kind === 'put') memory.write(within(region), memory.read(local));
    else if (region) memory.write(local, memory.read(within(region)));
    rail.bytesSent += span.length;
    finish(region !== undefined, delayMs + span.length / (spec.bandwidthMBps * 1000));
  } else if (kind === 'put') {
    const bytes = memory.read(local);
    const [first, last] = rail.occupy(span.length);
    clock.at(first + delayMs, () => {
      if (!rail.carries(epoch)) return finish(false, RETRY_MS);
      const region = find();
      if (!region) return finish(false, rail.latencyMs);
      region.writers++;
      clock.at(last + delayMs, () => {
        region.writers--;
        if (region.rail.state !== 'closed') memory.write(within(region), bytes);
        finish(true, rail.latencyMs);
      });
    });
  } else {
    clock.after(rail.latencyMs + delayMs, () => {
      if (!rail.carries(epoch)) return finish(false, RETRY_MS);
      const region = find();
      if (!region) return finish(false, rail.latencyMs);
      const bytes = memory.read(within(region));
      clock.at(rail.far.occupy(span.length)[1], () => {
        if (!rail.carries(epoch)) return finish(false, RETRY_MS);
        if (!cancelled && rail.state !== 'closed') memory.write(local, bytes);
        finish(true, 0);
      });
    });
  }
  return transfer;
}
