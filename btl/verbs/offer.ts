// The handshake's two messages, which travel as JSON over an authenticated TCP connection.

/** One end's queue pair. */
export interface Offer {
  /** The sender's place in its own list of ports. */
  readonly port: number;
  /** Counts the sender's queue pairs on this rail, so that a late offer is known for one. */
  readonly epoch: number;
  /** In base64. */
  readonly endpoint: string;
  /** Why the sender holds the rail to be down, which the receiver may have no other way to learn. */
  readonly failure?: string;
}

export type Answer = Offer | { readonly failure: string };

const MOST_FAILURE_CHARACTERS = 300;

export function failureIn(message: unknown): string | undefined {
  const failure = (message as Offer | null | undefined)?.failure;
  return typeof failure === 'string' ? failure.slice(0, MOST_FAILURE_CHARACTERS) : undefined;
}

export function offerIn(message: unknown): Offer | undefined {
  const { port, epoch, endpoint } = (message ?? {}) as Offer;
  const valid =
    Number.isInteger(port) && Number.isSafeInteger(epoch) && epoch > 0 && typeof endpoint === 'string';
  return valid ? { port, epoch, endpoint, failure: failureIn(message) } : undefined;
}
