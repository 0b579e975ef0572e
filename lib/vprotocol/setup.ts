import type { Payload } from '../data/convertor.js';
import type { Blocks } from './blocks.js';
import { mix } from './digest.js';
import type { LoggedRequest } from './logged-request.js';
import { PayloadLog } from './payload-log.js';
import type { Surroundings } from './surroundings.js';

/** The part of a program before `restore`, which every incarnation runs. */
export class Setup {
  ended: boolean = false;
  /** Set when there is a checkpoint, whose log holds what peers could still need of set-up's messages. */
  muted: boolean = false;
  /** A sum, since collectives send in no fixed order with the rest. */
  digest: number = 0;

  constructor(
    private readonly blocks: Blocks,
    private readonly around: Surroundings,
  ) {}

  note(dest: number, messageDigest: number): void {
    this.digest = (this.digest + mix(messageDigest, dest)) | 0;
  }

  /** Notes a message that is not to be sent. */
  swallow(request: LoggedRequest, data: Payload): void {
    const log = new PayloadLog(this.blocks, this.around);
    log.append(log.lane(0), data, request.context, request.tag, request.signature, false);
    log.clear();
    request.length = log.length;
    this.note(request.peer, log.digest);
  }
}
