import { Request, Role } from '../pml/request.js';

/** A send as the program has it, while it is not done. It outlasts the PML's own, of which a restart can cost it several. */
export class LoggedSend extends Request {
  /** The number of the program's call, or 0 within a collective. */
  call: number = 0;
  /** Whether it began after its peer had finished. Only a match, or the peer's word, ends it. */
  late: boolean = false;
  /** The PML's request, while that does the work. */
  inner: Request | undefined = undefined;

  constructor(peer: number, context: number, tag: number, length: number, ordinal: number) {
    super(Role.Send, undefined, peer, context, tag, 0);
    this.length = length;
    this.ordinal = ordinal;
  }

  get awaitsMatch(): boolean {
    return this.synchronous || this.late;
  }
}
