/** The kinds of {@link HawserError}. */
export type ErrorCode =
  | 'HAWSER_ADDON'
  | 'HAWSER_BOOTSTRAP'
  | 'HAWSER_BUFFER_DETACHED'
  | 'HAWSER_CANCELLED'
  | 'HAWSER_COLLECTIVE_MISMATCH'
  | 'HAWSER_FINALIZED'
  | 'HAWSER_FOLDER_IN_USE'
  | 'HAWSER_INVALID_ARGUMENT'
  | 'HAWSER_INVALID_BUFFER'
  | 'HAWSER_INVALID_RANK'
  | 'HAWSER_INVALID_SETTING'
  | 'HAWSER_INVALID_STATE'
  | 'HAWSER_INVALID_TAG'
  | 'HAWSER_LAUNCH'
  | 'HAWSER_PEER_LEFT'
  | 'HAWSER_RANK_FAILED'
  | 'HAWSER_REPLAY_DIVERGED'
  | 'HAWSER_STORAGE'
  | 'HAWSER_SYSTEM'
  | 'HAWSER_TIMEOUT'
  | 'HAWSER_TRANSPORT_UNAVAILABLE'
  | 'HAWSER_TRUNCATED'
  | 'HAWSER_TYPE_MISMATCH'
  | 'HAWSER_UNREACHABLE'
  | 'HAWSER_UNRECOVERABLE';

/** Every operating error. The message names the rank, the peer, the rail and the system's cause, where known. */
export class HawserError extends Error {
  /** What went wrong, for programs to test. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  /** Always `HawserError`. */
  override get name(): string {
    return 'HawserError';
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
