import type { Region } from '../../../btl/btl.js';
import type { Adapter, QueuePair, RdmaPath } from '../../../btl/one-sided.js';
import type { Stack } from '../../comm/stack.js';
import type { Answer, Question } from './questions.js';

/** This rank's part of one window. */
export interface OpenPart {
  readonly buffer: ArrayBuffer;
  readonly atomics: boolean;
  /** Whether a rank of the world is in the window. */
  admits(rank: number): boolean;
  /** An adapter has refused to register it. */
  refused(reason: string): void;
}

interface Exposure {
  readonly part: OpenPart;
  readonly regions: Map<Adapter, Region>;
}

type Reply = (answer: Answer) => void;

const DONE: Answer = { value: '' };
const NONSENSE: Answer = { failure: 'the question made no sense to it' };

function endOf(origin: number, atomic: boolean): number {
  return 2 * origin + (atomic ? 1 : 0);
}

/** The target's side of RDMA: its end of each origin's queue pairs, and the registrations of its parts. */
export class Responder {
  private readonly ends: Map<number, QueuePair> = new Map();
  /** By the number on the part's card. */
  private readonly exposures: Map<number, Exposure> = new Map();
  private closed: boolean = false;

  constructor(private readonly stack: Stack) {}

  /** It is registered with an adapter once an origin comes by that one. */
  open(id: number, part: OpenPart): void {
    this.exposures.set(id, { part, regions: new Map() });
  }

  revoke(id: number): void {
    for (const region of this.exposures.get(id)?.regions.values() ?? []) region.close();
    this.exposures.delete(id);
  }

  serve(origin: number, question: Question, reply: Reply): void {
    // The origin learns from the goodbye.
    if (this.closed) return;
    if (question.ask === 'ping') return reply(DONE);
    if (question.ask === 'close') {
      this.closeEnd(endOf(origin, question.atomic));
      return reply(DONE);
    }
    const path = this.stack.tap.bml.pathsTo(origin).find((_, place) => place === question.path);
    if (path !== undefined && question.ask === 'key') reply(this.keyTo(question.part, origin, path.adapter));
    else if (path !== undefined && question.ask === 'connect' && typeof question.address === 'string')
      this.connect(endOf(origin, question.atomic), path, question.address, reply);
    else reply(NONSENSE);
  }

  forget(origin: number): void {
    for (const atomic of [false, true]) this.closeEnd(endOf(origin, atomic));
  }

  close(): void {
    this.closed = true;
    for (const end of this.ends.keys()) this.closeEnd(end);
    for (const id of this.exposures.keys()) this.revoke(id);
  }

  private connect(end: number, path: RdmaPath, address: string, reply: Reply): void {
    this.closeEnd(end);
    const pair: QueuePair | string = path.open(0, {
      connected: () => reply({ value: (pair as QueuePair).address }),
      completed: () => {},
      failed: (failure) => {
        this.closeEnd(end);
        reply({ failure });
      },
    });
    if (typeof pair === 'string') return reply({ failure: pair });
    this.ends.set(end, pair);
    pair.connect(address);
  }

  private closeEnd(end: number): void {
    this.ends.get(end)?.close();
    this.ends.delete(end);
  }

  private keyTo(id: number, origin: number, adapter: Adapter): Answer {
    const exposure = this.exposures.get(id);
    if (exposure?.part.admits(origin) !== true) return { failure: 'it has no such window' };
    const { part, regions } = exposure;
    const region = regions.get(adapter) ?? adapter.expose(part.buffer, part.atomics);
    if (typeof region === 'string') {
      part.refused(region);
      return { failure: region };
    }
    regions.set(adapter, region);
    return { value: Buffer.from(region.key).toString('base64') };
  }
}
