// The messages that open a connection. Each is signed with a secret over all that came before it.
import { createHmac, randomFillSync, timingSafeEqual } from 'node:crypto';
import { constants } from 'node:os';
import { NO_BYTES } from '../../lib/base/bytes.js';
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

export const SERVICES = ['tcp', 'verbs', 'connection', 'job'] as const;

/** Which secret a greeting must be signed with, if any will do. */
export type SecretFinder = (greeting: Greeting) => Uint8Array | undefined;

const MAGIC = Buffer.from('HWS1').readUInt32LE();
const GREETING_FIELDS = ['service', 'channel', 'from', 'fromIncarnation', 'to', 'toIncarnation'] as const;
const NONCE_BYTES = 16;
export const SIGNATURE_BYTES = 32;
const MOST_WORDS = 1 + GREETING_FIELDS.length;
const ANSWER_WORDS = 3;

/** The other end closed the connection, or does not know the secret. */
export const REJECTED = 'what listens there is not this rank';
export const WRONG_SECRET = 'it has another secret';
export const FOREIGN = 'what listens there is not Hawser';

function messageBytes(wordCount: number): number {
  return wordCount * 4 + NONCE_BYTES + SIGNATURE_BYTES;
}

/** One end of a connection that is being opened. It never reads past a message, since data may follow. */
export class Handshake {
  /** Why the handshake cannot go on, once a call has found that. */
  failure: string | undefined = undefined;
  /** The last signature, so that a message is good only at its place in this exchange. */
  private chain: Uint8Array = new Uint8Array(SIGNATURE_BYTES);
  private readonly input: Buffer = Buffer.alloc(messageBytes(MOST_WORDS));
  private filled: number = 0;
  /** A greeting that came whole, but was not signed as it had to be. */
  unsigned: Greeting | undefined = undefined;

  /** @param secret A listener has none until it has read the greeting. */
  constructor(
    readonly fd: number,
    private secret: Uint8Array = NO_BYTES,
  ) {}

  sendGreeting(greeting: Greeting): void {
    this.send([MAGIC, ...GREETING_FIELDS.map((field) => greeting[field])]);
  }

  sendNumber(value: number): void {
    this.send([value]);
  }

  /** A control channel's listener says what it serves. */
  sendAnswer(service: number, version: number): void {
    this.send([MAGIC, service, version]);
  }

  /** An answer with no signature, since one would let a stranger try guesses at the secret. */
  sendRefusal(): void {
    const message = Buffer.alloc(messageBytes(ANSWER_WORDS));
    message.writeUInt32LE(MAGIC);
    sockets.write(this.fd, message, 0, message.length);
  }

  /** Undefined until it has all come, or on failure, as with the other reads. */
  readGreeting(secretFor: SecretFinder): Greeting | undefined {
    const words = this.readMarked(MOST_WORDS);
    if (words === undefined) return undefined;
    const [, service, channel, from, fromIncarnation, to, toIncarnation] = words;
    const greeting = { service, channel, from, fromIncarnation, to, toIncarnation };
    const secret = secretFor(greeting);
    this.secret = secret ?? NO_BYTES;
    if (secret !== undefined && this.verify(MOST_WORDS, REJECTED)) return greeting;
    this.failure = REJECTED;
    this.unsigned = greeting;
    return undefined;
  }

  readAnswer(): { service: number; version: number } | undefined {
    const words = this.readMarked(ANSWER_WORDS);
    return words && this.verify(ANSWER_WORDS, WRONG_SECRET)
      ? { service: words[1], version: words[2] }
      : undefined;
  }

  readNumber(): number | undefined {
    const words = this.read(1);
    return words && this.verify(1, REJECTED) ? words[0] : undefined;
  }

  /** A secret of this exchange's own, which nothing on the wire gives away. */
  derive(): Uint8Array {
    return createHmac('sha256', this.secret).update('hawser key').update(this.chain).digest();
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

  private readMarked(wordCount: number): number[] | undefined {
    const words = this.read(wordCount);
    if ((words === undefined && this.filled < 4) || this.input.readUInt32LE() === MAGIC) return words;
    this.failure = FOREIGN;
    return undefined;
  }

  /** The words are not to be believed before `verify`. */
  private read(wordCount: number): number[] | undefined {
    const total = messageBytes(wordCount);
    const count = sockets.read(this.fd, this.input, this.filled, total - this.filled);
    if (count > 0) this.filled += count;
    else if (count !== WOULD_BLOCK)
      this.failure = count === 0 || count === -constants.errno.ECONNRESET ? REJECTED : describeErrno(count);
    if (this.filled < total) return undefined;
    this.filled = 0;
    return Array.from({ length: wordCount }, (_, index) => this.input.readUInt32LE(index * 4));
  }

  private verify(wordCount: number, failure: string): boolean {
    const total = messageBytes(wordCount);
    const signature = this.sign(this.input.subarray(0, total - SIGNATURE_BYTES));
    if (timingSafeEqual(signature, this.input.subarray(total - SIGNATURE_BYTES, total))) return true;
    this.failure = failure;
    return false;
  }
}
