// The handshake's two messages, which travel as JSON over an authenticated TCP connection.

/** What one end says of its queue pairs. */
export interface Ends {
  /** In base64, as is the next. */
  readonly endpoint: string;
  /** Opens a page to the path test. */
  readonly testKey: string;
  /** By Size, how many receive buffers the other end may fill. */
  readonly credits: readonly number[];
}

export interface Offer extends Ends {
  /** The rail's place in the list that both ends have. */
  readonly rail: number;
  /** Counts the sender's connections on this rail, so that a late offer is known for one. */
  readonly epoch: number;
  /** Why the sender holds the rail to be down, which the receiver may have no other way to learn. */
  readonly failure?: string;
}

export type Answer = Offer | { readonly failure: string };

const MOST_FAILURE_CHARACTERS = 300;

export function failureIn(message: unknown): string | undefined {
  const failure = (message as Offer | null | undefined)?.failure;
  if (typeof failure !== 'string') return undefined;
  // It goes into a line on a terminal, and into this end's offers.
  return failure.slice(0, MOST_FAILURE_CHARACTERS).replace(/[^ -~]|["\\]/g, '?');
}

export function offerIn(message: unknown): Offer | undefined {
  const { rail, epoch, endpoint, testKey, credits } = (message ?? {}) as Offer;
  const valid =
    Number.isInteger(rail) &&
    Number.isSafeInteger(epoch) &&
    epoch > 0 &&
    typeof endpoint === 'string' &&
    typeof testKey === 'string' &&
    Array.isArray(credits) &&
    credits.length === 2 &&
    credits.every((count) => Number.isInteger(count) && count > 0 && count < 256);
  return valid ? { rail, epoch, endpoint, testKey, credits, failure: failureIn(message) } : undefined;
}
