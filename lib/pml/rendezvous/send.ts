import type { Region, Span } from '../../../btl/btl.js';
import type { Identified } from '../../base/id-table.js';
import type { Lane } from '../../bml/lane.js';
import { checksumOfRange } from '../../data/checksum.js';
import type { Convertor } from '../../data/convertor.js';
import type { Channel } from '../channel.js';
import type { FragmentSource } from '../fragments.js';
import type { Request } from '../request.js';
import { Flag, Kind, Limit } from '../wire.js';
import { pieceOf, type Transfers } from './transfers.js';

/** A range that the receiver asked to have put. Each of the sender's runs in it is a transfer. */
interface Put {
  readonly offset: number;
  readonly length: number;
  open: number;
  ok: boolean;
  /** Its key has been used. */
  started: boolean;
  readonly checked: boolean;
}

/** A send that waits for FIN. Until then its receiver asks for each range of it, in the way that suits it. */
export class RendezvousSend implements FragmentSource, Identified<RendezvousSend> {
  id: number = 0;
  nextInBucket: RendezvousSend | undefined = undefined;
  /** For its RTS. */
  flags: number = 0;
  /** Each lets the receiver read the whole message, over the lane in the same place. */
  readonly regions: Region[] = [];
  private readonly lanes: Lane[] = [];
  private wasRead: boolean = false;
  private unpin: (() => void) | undefined = undefined;
  /** The program's buffer, which alone the key opens. Undefined once the send is over. */
  private data: Convertor | undefined;
  // An honest receiver asks for each byte once in each way, and for all again if what it read was damaged.
  private fragmentBytesLeft: number;
  private rdmaBytesLeft: number;
  private aborted: boolean = false;

  constructor(
    private readonly channel: Channel,
    private readonly transfers: Transfers,
    readonly request: Request,
  ) {
    this.data = request.data;
    this.rdmaBytesLeft = request.length;
    this.fragmentBytesLeft = 2 * request.length;
  }

  /** Lets the receiver read the message in place, if a rail can. */
  expose(): void {
    const { endpoint, core } = this.channel;
    const { held } = this.request;
    const data = this.data!;
    this.flags = (held ? Flag.Attended : 0) | (data.runsAverage(endpoint.minRdmaSize) ? 0 : Flag.Copied);
    if (data.scatter !== undefined || data.length < endpoint.rdmaOffset + endpoint.minRdmaSize) return;
    const span = data.spanAt(0, data.length);
    // A sender that may go and compute gains by RDMA at any price.
    if (held && !endpoint.registrationPays(span)) return void (this.flags |= Flag.Copied);
    for (const lane of endpoint.getLanes) {
      const region = this.regions.length < Limit.Keys ? lane.rail.expose!(span, 'read') : undefined;
      if (region === undefined) continue;
      this.regions.push(region);
      this.lanes.push(lane);
      if (lane.needsChecksum) this.flags |= Flag.Summed;
    }
    if (this.regions.length === 0) return;
    if (!held) this.unpin = core.options.pin(data.bytes.buffer);
    if (held || this.unpin !== undefined) this.flags |= Flag.Pinned;
  }

  /** Its RTS has left. The checksum is worked out while the receiver reads, and then that needs nothing more from here. */
  announced(): void {
    if (!(this.flags & Flag.Summed)) return;
    const { request, channel } = this;
    const checksum = checksumOfRange(request.data!, 0, request.length, channel.core.options);
    channel.sendControl(Kind.Checksum, this.id, 0, checksum >>> 0);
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
      ok: key !== undefined && this.readable() && this.data!.intact() && !(this.flags & Flag.Copied),
      started: false,
      checked: lane.needsChecksum,
    };
    const ended = this.runWasPut.bind(this, put);
    for (let done = 0, span; put.ok && done < length; done += span.length) {
      span = this.data!.spanAt(offset + done, length - done);
      put.ok = this.transfers.start(
        'put',
        lane,
        pieceOf(this.data!, span, span.length, this.request.length),
        key!,
        done,
        ended,
      );
      if (put.ok) put.open++;
      put.started ||= put.ok;
    }
    ended(true);
    return true;
  }

  vouch(offset: number, length: number): boolean {
    if (!this.takeRdmaRange(offset, length)) return false;
    this.reportRange({ offset, length, open: 0, ok: true, started: false, checked: false });
    return true;
  }

  /** Stops using the buffer. */
  close(): void {
    this.data = undefined;
    for (const region of this.regions) region.close();
    this.unpin?.();
  }

  /** The receiver took so much by one of the keys. */
  countRead(key: number, bytes: number): void {
    if (bytes === 0 || key >= this.lanes.length) return;
    this.lanes[key].traffic.bytesSent += Math.min(bytes, this.request.length);
    this.wasRead = true;
  }

  finish(error: Error | undefined): void {
    const { request } = this;
    const { core } = this.channel;
    // A receiver that read alone could not tell, and neither did anything here look.
    const readAlone = this.wasRead && (this.flags & (Flag.Pinned | Flag.Summed)) !== 0;
    const lost = this.aborted || (readAlone && !core.isReadable(request));
    this.close();
    request.complete(error ?? (lost ? core.detached(request, 'send to') : undefined));
  }

  private takeRdmaRange(offset: number, length: number): boolean {
    if (length === 0 || offset + length > this.request.length || length > this.rdmaBytesLeft) return false;
    this.rdmaBytesLeft -= length;
    return true;
  }

  private runWasPut(put: Put, ok: boolean): void {
    put.ok &&= ok;
    if (--put.open === 0) this.reportRange(put);
  }

  // Memory that has been lost never comes back, so a buffer that is intact now was intact all through the transfer.
  private reportRange({ offset, length, ok: transferred, started, checked }: Put): void {
    const { core } = this.channel;
    if (this.data === undefined) return;
    const ok = transferred && this.readable() && this.data.intact();
    const checksum = ok && checked ? checksumOfRange(this.data, offset, length, core.options) : 0;
    this.channel.sendControl(
      Kind.RangeDone | (ok ? 0 : Flag.Failed) | (started && !transferred ? Flag.Key : 0),
      this.id,
      offset,
      checksum >>> 0,
    );
  }

  private readable(): boolean {
    if (this.data === undefined || this.aborted) return false;
    if (this.channel.core.isReadable(this.request)) return true;
    this.aborted = true;
    this.channel.sendControl(Kind.Abort, this.id, 0, 0);
    return false;
  }
}
