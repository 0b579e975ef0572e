import type { Region, Span } from '../../../btl/btl.js';
import type { Identified } from '../../base/id-table.js';
import type { Lane } from '../../bml/lane.js';
import { checksumOfRange } from '../../data/checksum.js';
import type { Convertor } from '../../data/convertor.js';
import type { Channel } from '../channel.js';
import type { FragmentSource } from '../fragments.js';
import type { Request } from '../request.js';
import { Flag, Kind } from '../wire.js';
import type { Transfers } from './transfers.js';

/** A range that the receiver asked to have put. Each of the sender's runs in it is a transfer. */
interface Put {
  readonly offset: number;
  readonly length: number;
  open: number;
  ok: boolean;
}

/** A send that waits for FIN. Until then its receiver asks for each range of it, in the way that suits it. */
export class RendezvousSend implements FragmentSource, Identified<RendezvousSend> {
  id: number = 0;
  nextInBucket: RendezvousSend | undefined = undefined;
  /** Lets the receiver read the whole message, over `lane`. */
  region: Region | undefined = undefined;
  lane: Lane | undefined = undefined;
  unpin: (() => void) | undefined = undefined;
  /** The program's buffer, which alone the key opens. Undefined once the send is over. */
  private data: Convertor | undefined;
  // An honest receiver asks for each byte at most once in each way.
  private fragmentBytesLeft: number;
  private rdmaBytesLeft: number;
  private aborted: boolean = false;

  constructor(
    private readonly channel: Channel,
    private readonly transfers: Transfers,
    readonly request: Request,
  ) {
    this.data = request.data;
    this.fragmentBytesLeft = this.rdmaBytesLeft = request.length;
  }

  /** Whether its runs are too short for RDMA. */
  get scattered(): boolean {
    return !this.request.data!.runsAverage(this.channel.endpoint.minRdmaSize);
  }

  /** Lets the receiver read the message in place, if a rail can. */
  expose(): void {
    const { endpoint, core } = this.channel;
    const data = this.data!;
    if (data.scatter !== undefined || data.length < endpoint.rdmaOffset + endpoint.minRdmaSize) return;
    this.lane = endpoint.getLane;
    this.region = this.lane?.rail.expose(data.spanAt(0, data.length), 'read');
    if (this.region !== undefined) this.unpin = core.options.pin(data.bytes.buffer);
  }

  read(offset: number, length: number): Span | undefined {
    const { core, endpoint } = this.channel;
    return this.readable() ? core.gather(this.request.data!, offset, length, endpoint.soleOutlet) : undefined;
  }

  /** False if the request is malformed, as for the two below. */
  clearedToSend(offset: number, length: number): boolean {
    if (offset + length > this.request.length || length > this.fragmentBytesLeft) return false;
    this.fragmentBytesLeft -= length;
    this.channel.sendBody(this, offset, offset + length);
    return true;
  }

  clearedToPut(offset: number, length: number, lane: Lane, key: Uint8Array | undefined): boolean {
    if (!this.takeRdmaRange(offset, length)) return false;
    const put: Put = {
      offset,
      length,
      open: 1,
      ok: key !== undefined && this.readable() && this.data!.intact() && !this.scattered,
    };
    const ended = this.runWasPut.bind(this, put);
    for (let done = 0, span; put.ok && done < length; done += span.length) {
      span = this.data!.spanAt(offset + done, length - done);
      if (this.transfers.start('put', lane, span, key!, done, ended)) put.open++;
      else put.ok = false;
    }
    ended(true);
    return true;
  }

  vouch(offset: number, length: number): boolean {
    if (!this.takeRdmaRange(offset, length)) return false;
    this.reportRange(offset, length, true);
    return true;
  }

  /** Stops using the buffer. */
  close(): void {
    this.data = undefined;
    this.region?.close();
    this.unpin?.();
  }

  /** @param bytesRead What the receiver took by get. */
  finish(error: Error | undefined, bytesRead: number): void {
    const { request, lane } = this;
    // A receiver that read alone could not tell, and neither did anything here look.
    const lost = this.aborted || (bytesRead > 0 && this.unpin !== undefined && !this.data!.intact());
    this.close();
    if (lane !== undefined) lane.traffic.bytesSent += Math.min(bytesRead, request.length);
    request.complete(error ?? (lost ? this.channel.core.detached(request, 'send to') : undefined));
  }

  private takeRdmaRange(offset: number, length: number): boolean {
    if (length === 0 || offset + length > this.request.length || length > this.rdmaBytesLeft) return false;
    this.rdmaBytesLeft -= length;
    return true;
  }

  private runWasPut(put: Put, ok: boolean): void {
    put.ok &&= ok;
    if (--put.open === 0) this.reportRange(put.offset, put.length, put.ok);
  }

  // Memory that has been lost never comes back, so a buffer that is intact now was intact all through the transfer.
  private reportRange(offset: number, length: number, transferred: boolean): void {
    const { core, endpoint } = this.channel;
    if (this.data === undefined) return;
    const ok = transferred && this.readable() && this.data.intact();
    const checksum =
      ok && endpoint.needsChecksum ? checksumOfRange(this.data, offset, length, core.options) : 0;
    this.channel.sendControl(Kind.RangeDone | (ok ? 0 : Flag.Failed), this.id, offset, checksum >>> 0);
  }

  private readable(): boolean {
    if (this.data === undefined || this.aborted) return false;
    if (this.channel.core.isReadable(this.request)) return true;
    this.aborted = true;
    this.channel.sendControl(Kind.Abort, this.id, 0, 0);
    return false;
  }
}
