import { mix } from '../base/hash.js';

/** The part of a program before `restore`, which every incarnation runs. A program that never calls that is all set-up. */
export class Setup {
  ended: boolean = false;
  /** Set when there is a checkpoint, whose log holds what peers could still need of set-up's messages. */
  muted: boolean = false;
  /** A sum, since collectives send in no fixed order with the rest. */
  digest: number = 0;

  note(dest: number, messageDigest: number): void {
    this.digest = (this.digest + mix(messageDigest, dest)) | 0;
  }
}
