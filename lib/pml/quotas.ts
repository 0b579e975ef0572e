// What a connection's peer may make this rank hold. An honest one stays well within each.

export const enum Quota {
  /** A sender keeps further messages back while so many wait for their FIN. */
  Envelopes = 4096,
  /** Envelopes whose buffers were lost wait for no FIN. */
  HeldEnvelopes = 2 * Envelopes,
  /** Control frames and ranges that wait for room, and checksums that wait for their messages. */
  Records = 8 * Envelopes,
  /** Records of fragments that were sent again, and have yet to arrive. */
  Resends = 2 ** 16,
  /** Contexts with messages in them that this rank has not opened. */
  Contexts = 1024,
  /** Past twice the credit, a sender waits for acknowledgements before it keeps more copies. */
  SpareKeptBytes = 2 ** 23,
}
