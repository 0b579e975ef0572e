import type { Convertor } from '../data/convertor.js';
import type { Engine } from '../engine/engine.js';
import { Admission, type Arrival, type PmlHooks } from '../pml/core.js';
import { type Pml, SendMode } from '../pml/pml.js';
import { type Envelope, type Request, Role } from '../pml/request.js';
import { Departures } from './departures.js';
import { digestOf, keyOf, flowOf } from './digest.js';
import { EventKind, type LoggedEvent } from './events.js';
import { errorOf } from './giving-up.js';
import type { Journal } from './journal.js';
import { LoggedSend } from './logged-send.js';
import { Correspondents } from './correspondents.js';
import { Receives } from './receives.js';
import type { Settler } from './settler.js';
import { Setup } from './setup.js';
import type { Surroundings } from './surroundings.js';

/** The PML as a program sees it under recovery: what it sends is logged, and so is each choice that timing makes. */
export class PessimistPml implements Pml, PmlHooks {
  readonly peers: Correspondents;
  readonly setup: Setup;
  readonly departures: Departures;
  readonly receives: Receives;
  /** Stands for every started send that was done at once. */
  private readonly sent: LoggedSend = new LoggedSend(0, 0, 0, 0, 0);

  /** @param describeLog The vprotocol's part of `dump`. */
  constructor(
    private readonly inner: Pml,
    engine: Engine,
    private readonly journal: Journal,
    settler: Settler,
    private readonly around: Surroundings,
    private readonly describeLog: () => string,
  ) {
    this.peers = new Correspondents(inner, around, (rank) => this.departures.add(rank));
    this.setup = new Setup();
    this.departures = new Departures(inner, journal, this.peers, around);
    this.receives = new Receives(inner, engine, journal, settler, this.peers);
    this.sent.complete();
  }

  send(
    data: Convertor,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
  ): Request | undefined {
    const { journal, setup } = this;
    // The log may report it done before it has left.
    if (mode === SendMode.Attended) mode = SendMode.Standard;
    const counted = flowOf(context) === 0;
    let determinant = counted ? journal.count('a send', EventKind.Failed) : undefined;
    let send: LoggedSend | undefined;
    const digest = digestOf(data, context, tag, signature, this.around);
    if (!setup.ended) setup.note(dest, digest);
    if (!setup.muted) {
      journal.flush();
      const { sender } = this.peers.of(dest);
      const flow = sender.log.flow(flowOf(context));
      if (journal.undelivered.size > 0)
        determinant ??= journal.takeUndelivered(keyOf(dest, context, flow.next));
      send = sender.send(
        flow,
        data,
        digest,
        context,
        tag,
        signature,
        mode,
        journal.repeating,
        this.departures.has(dest),
      );
      if (send !== undefined && counted) send.call = journal.clock;
      if (send?.done === false && determinant !== undefined) sender.cutShort(send, undefined);
      else if (send?.done === false && send.late) this.departures.checkSend(send, true);
    }
    if (determinant !== undefined)
      return this.failAsBefore(new LoggedSend(dest, context, tag, data.length, 0), determinant);
    // Whether a started send is done at once is a matter of timing, which only a logged test or wait may reveal.
    return send ?? (mode === SendMode.Standard ? undefined : this.sent);
  }

  recv(
    into: Convertor | undefined,
    source: number,
    context: number,
    tag: number,
    signature: number,
  ): Request {
    return this.departures.checked(this.receives.recv(into, source, context, tag, signature));
  }

  probe(source: number, context: number, tag: number): Request {
    return this.departures.checked(this.receives.probe(source, context, tag));
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    return this.receives.iprobe(source, context, tag);
  }

  /** A send is in the log from the start, and so has left. */
  cancel(request: Request, reason: Error): boolean {
    return request.role !== Role.Send && this.receives.cancel(request, reason);
  }

  openContext(context: number, label: string, ranks: readonly number[] | undefined): void {
    this.peers.members.set(context, ranks);
    this.inner.openContext(context, label, ranks);
  }

  closeContext(context: number): void {
    this.peers.members.delete(context);
    this.inner.closeContext(context);
  }

  dump(): string {
    return `${this.inner.dump().trimEnd()}\n${this.describeLog()}`;
  }

  admit(arrival: Arrival): Admission {
    const admission = this.peers.admit(arrival);
    if (admission === Admission.New) this.receives.arrived(arrival);
    return admission;
  }

  matched(request: Request): void {
    this.receives.matched(request);
  }

  unmatched(request: Request, reason: Error): void {
    this.receives.unmatched(request, reason);
  }

  /** The message must arrive all the same, since it would in a replay. */
  rescue({ peer, context, ordinal }: Request): Convertor | undefined {
    return this.peers.of(peer).sender.log.find(flowOf(context), ordinal)?.data;
  }

  /** A buffered send throws only if it fails within the call, so the replay keeps that too. */
  private failAsBefore(send: LoggedSend, determinant: LoggedEvent): LoggedSend {
    if (determinant.kind === EventKind.Undelivered || determinant.values[0] === 1)
      send.complete(errorOf(determinant));
    else this.around.timers.create(() => send.complete(errorOf(determinant))).start(0);
    return send;
  }
}
