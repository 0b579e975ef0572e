// Regions, puts and gets of a simulated rail. An adapter moves bytes whether or not either rank is running.
import assert from 'node:assert/strict';
import { scratch } from './slab.js';

const KEY_BYTES = 8;
/** What a read of freed memory finds. */
const FREED = 0xfe;
/** How long an adapter retries over a cut link. */
const RETRY_MS = 500;

const exists = ({ bytes, offset, length }) => offset >= 0 && offset + length <= bytes.length;

function read(span) {
  return exists(span)
    ? scratch.copy(span.bytes, span.offset, span.length)
    : new Uint8Array(span.length).fill(FREED);
}

function write(span, bytes) {
  assert(exists(span), 'RDMA wrote to freed memory');
  span.bytes.set(bytes, span.offset);
}

function declines(rail, span) {
  assert.notEqual(rail.state, 'closed', 'a forgotten rail was used');
  assert(exists(span), 'a span runs past its array');
  return rail.state !== 'up' || rail.network.random.chance(rail.spec.refusal);
}

export function expose(rail, span, access) {
  if (declines(rail, span)) return undefined;
  const { network } = rail;
  const id = ++network.regionsMade;
  const region = { rail, span: { ...span }, access, writers: 0 };
  network.onExpose?.(region);
  network.regions.set(id, region);
  rail.regions.add(id);
  return {
    key: new Uint8Array(Float64Array.of(id).buffer),
    close() {
      network.regions.delete(id);
      rail.regions.delete(id);
      return region.writers === 0;
    },
  };
}

/** The region that a key names, if it allows this transfer. */
function regionFor(rail, kind, key, keyOffset, length) {
  const id = key.length === KEY_BYTES ? new Float64Array(key.buffer)[0] : 0;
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
  if (declines(rail, span) || rail.far === undefined) return undefined;
  span = { ...span };
  key = new Uint8Array(key);
  network.counts[`${kind}s`]++;
  const verdict = network.onTransfer?.({ rail, from: rail.owner.rank, to: rail.peer, kind, span, keyOffset });
  const delayMs = typeof verdict === 'number' ? verdict : 0;

  let cancelled = false;
  const transfer = { cancel: () => void (cancelled = true) };
  const finish = (ok, afterMs) => clock.after(afterMs, () => rail.report(() => cancelled || done(ok)));
  const find = () => regionFor(rail, kind, key, keyOffset, span.length);
  const within = (region) => ({
    ...region.span,
    offset: region.span.offset + keyOffset,
    length: span.length,
  });
  if (verdict === 'drop') return transfer;

  if (spec.cpuCopies) {
    const region = find();
    if (region && kind === 'put') write(within(region), read(span));
    else if (region) write(span, read(within(region)));
    rail.bytesSent += span.length;
    finish(region !== undefined, delayMs);
  } else if (kind === 'put') {
    const bytes = read(span);
    const [first, last] = rail.occupy(span.length);
    clock.at(first + delayMs, () => {
      if (!rail.carries(epoch)) return finish(false, RETRY_MS);
      const region = find();
      if (!region) return finish(false, rail.latencyMs);
      region.writers++;
      clock.at(last + delayMs, () => {
        region.writers--;
        if (region.rail.state !== 'closed') write(within(region), bytes);
        finish(true, rail.latencyMs);
      });
    });
  } else {
    clock.after(rail.latencyMs + delayMs, () => {
      if (!rail.carries(epoch)) return finish(false, RETRY_MS);
      const region = find();
      if (!region) return finish(false, rail.latencyMs);
      const bytes = read(within(region));
      clock.at(rail.far.occupy(span.length)[1], () => {
        if (!rail.carries(epoch)) return finish(false, RETRY_MS);
        if (!cancelled && rail.state !== 'closed') write(span, bytes);
        finish(true, 0);
      });
    });
  }
  return transfer;
}
