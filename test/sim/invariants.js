// What must hold all through a run, as well as at its end.
import assert from 'node:assert/strict';

const STEPS_PER_CHECK = 64;

/** The payload bytes that a rank keeps for messages that no receive has matched, by sender. */
function unexpectedBytes(pml) {
  const bytes = new Map();
  for (const matcher of pml.matchers.toArray()) {
    for (const { peer, length, copied } of matcher.unexpected.toArray()) {
      if (copied) bytes.set(peer, (bytes.get(peer) ?? 0) + length);
    }
  }
  return bytes.values();
}

export function watchInvariants(sim) {
  sim.onStep = (step) => {
    if (step % STEPS_PER_CHECK !== 0) return;
    for (const { pml, rank } of sim.ranks) {
      for (const bytes of unexpectedBytes(pml))
        assert(bytes <= sim.credit, `rank ${rank} holds ${bytes} bytes, past the credit`);
    }
  };
  // An adapter or a peer may write in place only where the program cannot free the memory.
  sim.network.onExpose = ({ rail, span, access }) => access === 'write' && assertStaysValid(rail.owner, span);
  sim.network.onTransfer = ({ rail, kind, span }) => {
    if (kind === 'get' && !rail.record.cpuCopies) assertStaysValid(rail.owner, span);
  };
}

function assertStaysValid({ pml }, { bytes }) {
  const receives = pml.peers.toArray().flatMap((peer) => peer.inbox.fetching.toArray());
  const safe = receives.some(
    ({ request: { held, data }, unpin }) =>
      data.parts?.includes(bytes) ||
      ((data.bytes === bytes || data.buffer === bytes.buffer) && (held || unpin)),
  );
  assert(safe, 'RDMA was aimed at a buffer that is neither held nor pinned');
}
