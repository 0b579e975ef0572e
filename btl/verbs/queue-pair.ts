// A queue pair for windows. It carries no sends, so nothing on it ever waits for the peer to post a buffer.
import { describeErrno } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import { Opcode, type QueuePair, type QueuePairSink, type WorkRequest } from '../one-sided.js';
import { connect } from './connect.js';
import {
  AccessField,
  Address,
  addresses,
  type ConnectionHandle,
  KEY_BYTES,
  type MemoryHandle,
  native,
  request,
  Request,
  Status,
} from './native.js';
import type { HeldLease } from './pins.js';
import type { DomainBuffers } from './domain-buffers.js';

// V8 would look it up in a hash table at every call.
const { access } = native;

const requestBytes = new Uint8Array(request.buffer);
/** The key that `request` holds. */
let loadedKey: Uint8Array | undefined;

function loadKey(key: Uint8Array): void {
  for (let index = 0; index < KEY_BYTES; index++) requestBytes[4 * AccessField.Key + index] = key[index];
  loadedKey = key;
}

/** The domain, as such a queue pair sees it. */
export interface QueuePairDomain {
  readonly buffers: DomainBuffers;
  closeQueuePair(pair: VerbsQueuePair): void;
}

export class VerbsQueuePair implements QueuePair {
  /** Its endpoint, and the key to its domain's test page. */
  readonly address: string;
  readonly number: number;
  private stopJoining: (() => void) | undefined = undefined;
  private testing: boolean = false;
  private failure: string | undefined = undefined;
  private closed: boolean = false;
  // A failure can be found inside a method, so a timer reports it.
  private readonly reporter: Timer;

  /** @param remotePort The place of the peer's port in its rank's list. */
  constructor(
    readonly handle: ConnectionHandle,
    readonly depth: number,
    private readonly remotePort: number,
    private readonly domain: QueuePairDomain,
    private readonly context: BtlContext,
    private readonly sink: QueuePairSink,
  ) {
    const { smallNumber, endpoint } = native.describeConnection(handle);
    this.number = smallNumber;
    this.address = `${endpoint.toString('base64')} ${domain.buffers.testKey.toString('base64')}`;
    this.reporter = context.timers.create(() => sink.failed(this.failure!));
  }

  connect(address: string): void {
    const [endpoint, testKey = ''] = address.split(' ');
    const joining = connect(this.context.poller, this.handle, endpoint, (outcome) => {
      this.stopJoining = undefined;
      if (typeof outcome === 'string') this.fail(outcome);
      else if (this.depth === 0) this.sink.connected();
      else this.testPath(Buffer.from(testKey, 'base64'), outcome);
    });
    if (typeof joining === 'string') this.fail(joining);
    else this.stopJoining = joining;
  }

  post({ opcode, local, localOffset, key, keyOffset, length }: WorkRequest): void {
    const { pin, offset } = (local as HeldLease).lease;
    if (key.length !== KEY_BYTES + 1 || key[KEY_BYTES] !== this.remotePort)
      return this.fail('a key is not for this path');
    this.submit(opcode, pin.memory, offset + localOffset, key, keyOffset, length);
  }

  completed(status: number): void {
    if (status !== Status.Success) {
      const what = this.testing ? 'the path test' : 'a request';
      return this.fail(`${what} ended with completion status ${status} (${native.statusText(status)})`);
    }
    if (!this.testing) return this.sink.completed();
    this.testing = false;
    this.sink.connected();
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.stopJoining?.();
    this.reporter.stop();
    this.domain.closeQueuePair(this);
  }

  /** As a rail's: a full packet, which a switch with too small an MTU would drop. */
  private testPath(key: Uint8Array, packetBytes: number): void {
    const { pool, start } = this.domain.buffers.testPage;
    this.testing = true;
    this.submit(Opcode.Write, pool.memory, start, key, 0, packetBytes);
  }

  private submit(
    opcode: Opcode,
    memory: MemoryHandle,
    offset: number,
    key: Uint8Array,
    keyOffset: number,
    length: number,
  ): void {
    if (this.failure !== undefined) return;
    if (key !== loadedKey) loadKey(key);
    addresses[Address.Connection] = this.handle;
    addresses[Address.Memory] = memory;
    addresses[AccessField.Offset] = offset;
    addresses[AccessField.KeyOffset] = keyOffset;
    request[AccessField.Opcode] = opcode;
    request[AccessField.Length] = length;
    access();
    const result = request[Request.Result];
    if (result < 0) this.fail(`the adapter refused a request (${describeErrno(result)})`);
  }

  private fail(reason: string): void {
    if (this.failure !== undefined) return;
    this.failure = reason;
    this.reporter.start(0);
  }
}
