// How each range of a long message travels. The receiver chooses, since it alone knows what may write to its buffer.

/** Of the rails in use. */
export interface RdmaLimits {
  readonly rdmaOffset: number;
  readonly rdmaAlignment: number;
  readonly minRdmaSize: number;
  readonly rdmaSize: number;
}

export interface Situation {
  readonly length: number;
  /** Where the range starts. */
  readonly offset: number;
  /** How far from there both ends' memory is unbroken, or 0 if either is in runs too short for RDMA. */
  readonly runBytes: number;
  /** Where the range starts in the receiving buffer. */
  readonly bufferOffset: number;
  readonly canGet: boolean;
  readonly canPut: boolean;
  /** How many rails can carry RDMA. */
  readonly rails: number;
  /** Both ranks' CPUs can copy, and the receiver is not sending too. */
  readonly bothCopy: boolean;
  /** RDMA would be a copy by this CPU, and the sender is there to fill a ring instead. */
  readonly couldStream: boolean;
  /** Each range is summed once it has landed. */
  readonly summed: boolean;
  /** How many ranges have gone by RDMA. */
  readonly chunks: number;
}

/** Up to here, two CPUs that copy through a ring at once beat a system call that copies alone. */
const STREAMED_BYTES = 2 ** 18;

/** The sum of the last one alone overlaps no transfer. More would not all be in flight at once. */
const SUMMED_PIECES = 4;

export const enum Way {
  Fragments,
  /** A get or a put, on the rail that would finish first. */
  Rdma,
  /** A put, so that the sender copies while the receiver does. */
  SendersShare,
}

export function chooseRange(limits: RdmaLimits, situation: Situation): { way: Way; length: number } {
  const { rdmaOffset, rdmaAlignment, minRdmaSize, rdmaSize } = limits;
  const { length, offset, runBytes, bothCopy } = situation;
  const possible = runBytes > 0 && (situation.canGet || situation.canPut);
  if (!possible || length < rdmaOffset + minRdmaSize || (situation.couldStream && length <= STREAMED_BYTES))
    return { way: Way.Fragments, length: length - offset };
  if (offset < rdmaOffset) return { way: Way.Fragments, length: rdmaOffset - offset };
  const misalignment = situation.bufferOffset % rdmaAlignment;
  if (misalignment > 0)
    return { way: Way.Fragments, length: Math.min(runBytes, rdmaAlignment - misalignment) };

  // As large as the rails allow, yet small enough that every rail and both CPUs get a share.
  const shares = bothCopy ? 2 : Math.max(situation.rails, situation.summed ? SUMMED_PIECES : 1);
  const share = Math.max(Math.ceil(length / shares / rdmaAlignment) * rdmaAlignment, minRdmaSize);
  // A remainder too short for a chunk of its own goes with the one before.
  const longest = Math.min(runBytes - share < minRdmaSize ? runBytes : share, rdmaSize);
  const chunk = longest < minRdmaSize ? 0 : longest - (longest % rdmaAlignment);
  if (chunk === 0) return { way: Way.Fragments, length: runBytes };
  const sendersTurn = bothCopy && chunk < length && situation.chunks % 2 === 0;
  return { way: sendersTurn ? Way.SendersShare : Way.Rdma, length: chunk };
}
