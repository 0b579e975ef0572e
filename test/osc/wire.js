// A window's messages, as docs/wire-format.md gives them, for tests that cross their limits or forge them.
export const Tag = { Batch: 0, Body: 1, Reply: 2, Piece: 3, FirstGrant: 4 };

export const Kind = {
  ...{ Put: 1, Accumulate: 2, Get: 3, Fetch: 4 },
  ...{ LongPut: 5, LongAccumulate: 6, LongGet: 7, Lock: 8, Unlock: 9, Flush: 10 },
};

export const Limit = { HeaderBytes: 16, BatchBytes: 32768, InlineBytes: 16384, PieceBytes: 524288 };

export function recordOf({ kind, op = 0, length = 0, offset = 0, data = new Uint8Array(0) }) {
  const record = Buffer.alloc(Limit.HeaderBytes + 8 * Math.ceil(data.length / 8));
  record.writeInt32LE(kind | (op << 8), 0);
  record.writeInt32LE(length | 0, 4);
  record.writeDoubleLE(offset, 8);
  record.set(data, Limit.HeaderBytes);
  return record;
}
