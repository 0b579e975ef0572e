// The adapters and queue pairs by which a simulated rail serves windows. They work whether or not either rank runs.
import assert from 'node:assert/strict';
import { isAllocated } from '../../dist/lib/base/alloc.js';

/** By Opcode. */
const KINDS = ['put', 'get', 'fetchAdd', 'compareSwap'];
const RETRY_MS = 250;
const TRIES = 12;
/** The longest that an acknowledged write is on its way to memory, and that a lost one is on the wire. */
const POSTED_MS = 0.1;
const STRAY_MS = 5;

export class SimAdapter {
  constructor(transport, spec) {
    Object.assign(this, { transport, spec, network: transport.network, btl: spec.btl, name: spec.device });
  }

  pathTo(peer) {
    const { spec, transport } = this;
    return {
      adapter: this,
      standby: transport.specs.some(({ exclusivity }) => exclusivity > spec.exclusivity),
      atomic: spec === transport.specs.find(({ atomics }) => atomics),
      inPlaceBytes: spec.minRdmaSize,
      maxBytes: spec.maxRdmaSize,
      failure: () => undefined,
      open: (depth, sink) => new SimQueuePair(this, peer, depth, sink),
    };
  }

  expose(buffer, atomics) {
    if (buffer.byteLength > this.spec.lockLimit) return `${this.name} cannot register it`;
    const { regions } = this.network;
    const id = ++this.network.regionsMade;
    regions.set(id, { adapter: this, buffer, atomics });
    return { key: new Uint8Array(Float64Array.of(id).buffer), close: () => (regions.delete(id), true) };
  }

  registrationPays() {
    return true;
  }

  register(span) {
    const { memory, random } = this.network;
    const { buffer } = span.bytes;
    if (!isAllocated(buffer) && random.chance(this.spec.refusal)) return undefined;
    assert(isAllocated(buffer) || memory.isPinned(buffer), 'a buffer was registered that is not pinned');
    const registration = { adapter: this, address: memory.addressOf(span), released: false };
    return Object.assign(registration, { release: () => (registration.released = true) });
  }
}

class SimQueuePair {
  closed = false;
  #far = undefined;
  #broken = false;
  /** Those that have yet to reach the target, each as a function. */
  #queue = [];
  #outstanding = 0;
  /** At the target's end: the writes that it has acknowledged, and that have yet to reach memory. */
  #posted = [];

  constructor(adapter, peer, depth, sink) {
    const { network, spec, transport } = adapter;
    Object.assign(this, { adapter, network, spec, transport, peer, depth, sink, clock: network.clock });
    Object.assign(this, { owner: transport.owner, device: spec.device });
    this.latencyMs = (spec.actualLatencyUs ?? spec.latencyUs) / 1000;
    this.address = String(network.queuePairs.push(this) - 1);
  }

  connect(address) {
    this.#far = this.network.queuePairs[address];
    const connected = () => this.#report(() => this.sink.connected());
    if (this.depth === 0) connected();
    else this.#send(this.latencyMs, connected);
  }

  post({ opcode, local, localOffset, key, keyOffset, length }) {
    assert(!this.closed, 'a closed queue pair was used');
    assert(++this.#outstanding <= this.depth, 'a queue pair was overrun');
    assert(local.adapter === this.adapter, "another adapter's registration was used");
    assert(
      length > 0 && localOffset + length <= local.address.length,
      'a request runs past its registration',
    );
    const { network, spec } = this;
    const kind = KINDS[opcode];
    const here = { ...local.address, start: local.address.start + localOffset, length };
    const request = { kind, local, here, id: new Float64Array(new Uint8Array(key).buffer)[0], keyOffset };
    network.windowCounts.accesses++;
    const strays = opcode <= 1 && network.random.chance(spec.refusal / 10);
    const verdict =
      network.onAccess?.({
        device: this.device,
        from: this.owner.rank,
        to: this.peer,
        kind,
        keyOffset,
        length,
      }) ?? (strays ? { strayMs: network.random.fraction() * STRAY_MS } : 0);
    const wireMs = length / ((spec.actualBandwidthMBps ?? spec.bandwidthMBps) * 1000);
    const flightMs = wireMs + (this.#queue.length === 0 ? this.latencyMs : 0);
    if (typeof verdict === 'number') this.#send(flightMs + verdict, () => this.#perform(request));
    else this.#send(flightMs, () => this.#stray(request, verdict.strayMs));
  }

  close() {
    this.#land();
    this.closed = true;
  }

  #send(afterMs, arrive) {
    if (this.#queue.push({ afterMs, arrive }) === 1) this.#try(afterMs, TRIES);
  }

  #try(afterMs, tries) {
    this.clock.after(afterMs, () => {
      if (this.closed || this.#broken) return;
      const cut = this.peer !== this.owner.rank && this.network.outageOf(this) !== undefined;
      if (cut || !this.#reaches())
        return tries > 1 ? this.#try(RETRY_MS, tries - 1) : this.#fail('the retries have run out');
      this.#queue.shift().arrive();
      if (this.#queue.length > 0) this.#try(this.#queue[0].afterMs, TRIES);
    });
  }

  #reaches() {
    const far = this.#far;
    return far !== undefined && far.#far === this && !far.closed && !far.transport.closed;
  }

  /** The target's bytes, if the key opens them. */
  #open({ kind, id, keyOffset, here }) {
    const region = this.network.regions.get(id);
    const allowed =
      region?.adapter === this.#far.adapter && (region.atomics || kind === 'put' || kind === 'get');
    if (allowed && keyOffset + here.length <= region.buffer.byteLength)
      return new Uint8Array(region.buffer, keyOffset, here.length);
    this.network.counts.refusedKeys++;
    return undefined;
  }

  #perform(request) {
    const { kind, local, here } = request;
    const { memory } = this.network;
    const there = this.#open(request);
    if (there === undefined) return this.#fail('the key was refused');
    assert(!local.released, 'a registration was released while in use');
    const found =
      kind === 'put' ? this.#far.#write(there, memory.read(here).slice()) : this.#read(request, there);
    this.clock.after(this.latencyMs, () => {
      if (this.closed) return;
      if (found !== undefined) memory.write(here, found);
      this.#report(() => {
        this.#outstanding--;
        this.sink.completed();
      });
    });
  }

  #write(there, bytes) {
    this.#posted.push(() => there.set(bytes));
    this.clock.after(this.network.random.fraction() * POSTED_MS, () => this.#posted.shift()?.());
  }

  #land() {
    for (const write of this.#posted.splice(0)) write();
  }

  #read({ kind, here }, there) {
    this.#far.#land();
    const found = there.slice();
    if (kind === 'get') return found;
    const [operand, expected] = new BigUint64Array(
      this.network.memory.read({ ...here, length: 16 }).slice().buffer,
    );
    const word = new BigUint64Array(there.buffer, there.byteOffset, 1);
    if (kind === 'fetchAdd') word[0] += operand;
    else if (word[0] === expected) word[0] = operand;
    return found;
  }

  /** The adapter gives up on a request that is still on the wire. It is carried out if the far end is there to. */
  #stray(request, afterMs) {
    const bytes = this.network.memory.read(request.here).slice();
    this.#fail('the retries have run out');
    if (request.kind === 'get') return;
    if (request.kind !== 'put') return void this.#read(request, this.#open(request));
    this.clock.after(afterMs, () => {
      this.network.windowCounts[this.#reaches() ? 'straysLanded' : 'straysStopped']++;
      if (!this.#reaches()) return;
      this.#far.#land();
      this.#open(request)?.set(bytes);
    });
  }

  #fail(reason) {
    this.#broken = true;
    this.clock.after(this.latencyMs, () => this.#report(() => this.sink.failed(reason)));
  }

  #report(action) {
    this.transport.report(() => this.closed || action());
  }
}
