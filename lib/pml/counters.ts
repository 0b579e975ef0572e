/** What one rank's PML has counted. */
export class Counters {
  /** Messages sent whole, ahead of their receives. */
  eagerSends: number = 0;
  /** Messages sent as an envelope first: long ones, and those past the credit. */
  rendezvousSends: number = 0;
  /** Steps of collectives that went through shared memory, with no message. */
  sharedSteps: number = 0;
  /** RDMA writes begun, whether or not they landed. */
  puts: number = 0;
  /** RDMA reads begun. */
  gets: number = 0;
  /** Calls of a window's `put`. */
  windowPuts: number = 0;
  /** Calls of a window's `get`. */
  windowGets: number = 0;
  /** Calls of a window's `accumulate`, `fetchAndOp` and `compareAndSwap`. */
  windowAtomics: number = 0;
  /** Calls of a window's `lock`. */
  windowLocks: number = 0;
  /** Fragments sent again, and RDMA chunks asked for again. */
  retransmits: number = 0;
  /** Frames and RDMA chunks that arrived damaged. */
  checksumFailures: number = 0;
  /** Fragments that arrived again and were dropped. */
  duplicates: number = 0;
  /** Times that traffic to a peer left a rail that had failed or gone silent. */
  failovers: number = 0;
  /** Requests for an overdue acknowledgement. */
  probes: number = 0;
  /** Undamaged frames that made no sense and were dropped. */
  malformed: number = 0;
}
