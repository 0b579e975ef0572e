/** As btl/btl.ts declares it. */
export const Commit = { Now: 0, Soon: 1, Lent: 2 };

/** Writes one frame to a rail. False if it has no room. */
export function sendFrame(
  { outlet },
  header,
  payload,
  offset = 0,
  length = payload.length - offset,
  how = Commit.Now,
) {
  const at = outlet.reserve(payload, offset, length);
  if (at < 0) return false;
  outlet.words.set(header, at);
  outlet.commit(how);
  return true;
}
