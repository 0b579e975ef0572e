// The messages that open a connection. Each is signed with the job's secret over all that came before it.
import { createHmac, randomFillSync, timingSafeEqual } from 'node:crypto';
import { constants } from 'node:os';
import { describeErrno, sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';

/** The first message, from the dialer. Later ones carry one number each. */
export interface Greeting {
  readonly service: number;
  readonly channel: number;
  readonly from: number;
  readonly fromIncarnation: number;
  readonly to: number;
  readonly toIncarnation: number;
}

const MAGIC = Buffer.from('HWS1').readUInt32LE();
const GREETING_FIELDS = ['service', 'channel', 'from', 'fromIncarnation', 'to', 'toIncarnation'] as const;
const NONCE_BYTES = 16;
const SIGNATURE_BYTES = 32;
const MOST_WORDS = 1 + GREETING_FIELDS.length;

/** The other end closed the connection, or does not know the secret. */
export const REJECTED = 'what listens there is not this rank';

/** One end of a connection that is being opened. It never reads past a message, since data may follow. */
export class Handshake {
  /** Why the handshake cannot go on, once a call has found that. */
  failure: string | undefined = undefined;
  /** The last signature, so that a message is good only at its place in this exchange. */
  private chain: Uint8Array = new Uint8Array(SIGNATURE_BYTES);
  private readonly input: Buffer = Buffer.alloc(MOST_WORDS * 4 + NONCE_BYTES + SIGNATURE_BYTES);
  private filled: number = 0;

  constructor(
    readonly fd: number,
    private readonly secret: Uint8Array,
  ) {}

  sendGreeting(greeting: Greeting): void {
    this.send([MAGIC, ...GREETING_FIELDS.map((field) => greeting[field])]);
  }

  sendNumber(value: number): void {
    this.send([value]);
  }

  /** Undefined until it has all come, or on failure. */
  readGreeting(): Greeting | undefined {
    const words = this.read(MOST_WORDS);
    if (this.filled >= 4 && this.input.readUInt32LE() !== MAGIC) this.failure = REJECTED;
    if (words === undefined || this.failure !== undefined) return undefined;
    const [, service, channel, from, fromIncarnation, to, toIncarnation] = words;
    return { service, channel, from, fromIncarnation, to, toIncarnation };
  }

  readNumber(): number | undefined {
    return this.read(1)?.[0];
  }

  private sign(body: Uint8Array): Uint8Array {
    this.chain = createHmac('sha256', this.secret)
      .update('hawser tcp')
      .update(this.chain)
      .update(body)
      .digest();
    return this.chain;
  }

  private send(words: readonly number[]): void {
    const body = randomFillSync(Buffer.alloc(words.length * 4 + NONCE_BYTES));
    words.forEach((word, index) => body.writeUInt32LE(word, index * 4));
    const message = Buffer.concat([body, this.sign(body)]);
    // A new connection has room for so little.
    if (sockets.write(this.fd, message, 0, message.length) !== message.length) this.failure = REJECTED;
  }

  private read(wordCount: number): number[] | undefined {
    const bodyBytes = wordCount * 4 + NONCE_BYTES;
    const total = bodyBytes + SIGNATURE_BYTES;
    const count = sockets.read(this.fd, this.input, this.filled, total - this.filled);
    if (count > 0) this.filled += count;
    else if (count !== WOULD_BLOCK)
      this.failure = count === 0 || count === -constants.errno.ECONNRESET ? REJECTED : describeErrno(count);
    if (this.filled < total) return undefined;

    this.filled = 0;
    const signature = this.sign(this.input.subarray(0, bodyBytes));
    if (timingSafeEqual(signature, this.input.subarray(bodyBytes, total))) {
      return Array.from({ length: wordCount }, (_, index) => this.input.readUInt32LE(index * 4));
    }
    this.failure = REJECTED;
    return undefined;
  }
}
