// A program's state: a value that also keeps the sharing of its memory, and its objects' traits.
// Its body is the state's own item, and then lists of traits, ending with undefined. Its buffers are stored beside that.
// None of it depends on the version of Node. Users keep states for good: see the format in docs/resuming.md.
import { types } from 'node:util';
import { Section } from '../data/section.js';
import type { TypedArray } from '../data/typed-array.js';
import { Decoder } from './decoder.js';
import { Encoder } from './encoder.js';
import { Tag } from './format.js';
import { pathTo, tracksLength } from './inspection.js';
import { Memory } from './memory.js';
import { readGrid, readRuns, writeSection } from './sections.js';
import { applyTraits, Classes, type OnLoss, type Traits, traitsOf } from './traits.js';
import { isDetached, kindOf, makeView, maxLengthOf } from './views.js';

const BUILT_IN_CLASSES = new Classes();

export interface StateOptions {
  readonly classes?: Classes;
  /** What messages call the state. */
  readonly name?: string;
  /** Hears of the first thing that will come back otherwise than it is. */
  readonly warn?: (loss: string) => void;
}

/** A state on its way out. */
export interface SavedState {
  readonly body: Uint8Array;
  /** Of its buffers. */
  readonly table: Uint8Array;
  /** The bytes of the table's ranges, uncopied. Store them before the program goes on. */
  readonly pieces: Iterable<Uint8Array>;
}

/** A state on its way in, which needs only its classes. */
export interface LoadedState {
  readonly body: Uint8Array;
  readonly buffers: readonly ArrayBufferLike[];
}

class StateEncoder extends Encoder {
  memory: Memory = new Memory();
  classes: Classes = BUILT_IN_CLASSES;
  loss: [object: unknown, what: string] | undefined = undefined;
  private traits: Traits[] = [];
  private inTraits: boolean = false;

  /** Lets go of the last state. */
  reset(): void {
    this.memory = new Memory();
    this.loss = undefined;
    this.traits = [];
    this.inTraits = false;
  }

  protected override root(state: unknown): void {
    super.root(state);
    this.inTraits = true;
    while (this.traits.length > 0) super.root(this.traits.splice(0));
    super.root(undefined);
  }

  protected override object(object: object, depth: number): void {
    if (types.isProxy(object)) return this.refuse(object, 'a Proxy');
    if (object instanceof Section) return this.section(object);
    super.object(object, depth);
    const traits = traitsOf(object, this.classes, this.onLoss);
    if (traits !== undefined) this.traits.push(traits);
  }

  /** What only a trait leads to, such as a socket on an error, is left out. It is seldom meant as state. */
  protected override refuse(culprit: unknown, what: string): void {
    if (!this.inTraits) return super.refuse(culprit, what);
    this.onLoss(culprit, `is ${what}, and will not come back`);
    // An object has taken a number already.
    if (typeof culprit === 'object') this.begin(Tag.Dictionary, 0);
    else this.byte(Tag.Undefined);
  }

  protected override arrayView(view: ArrayBufferView): void {
    const { buffer } = view;
    if (isDetached(buffer)) return this.refuse(view, 'a view of a transferred buffer');
    const { byteOffset, byteLength, length = byteLength } = view as Uint8Array;
    this.begin(Tag.Window, kindOf(view));
    this.count(this.memory.cover(buffer, byteOffset, byteLength));
    this.count(byteOffset);
    this.item(maxLengthOf(buffer) !== undefined && tracksLength(view) ? undefined : length, 0);
  }

  protected override arrayBuffer(buffer: ArrayBufferLike): void {
    if (isDetached(buffer)) return this.refuse(buffer, 'a transferred ArrayBuffer');
    this.begin(Tag.Memory, this.memory.cover(buffer, 0, buffer.byteLength));
  }

  private section(section: Section): void {
    if (isDetached(section.array.buffer)) this.refuse(section, 'a section of a transferred buffer');
    else writeSection(this, section);
  }

  private readonly onLoss: OnLoss = (object, what) => {
    this.loss ??= [object, what];
  };
}

class StateDecoder extends Decoder {
  constructor(
    private readonly buffers: readonly ArrayBufferLike[],
    private readonly classes: Classes,
  ) {
    super();
  }

  protected override root(): unknown {
    const state = super.root();
    const lists: Traits[][] = [];
    for (let list; (list = super.root()) !== undefined;) lists.push(list as Traits[]);
    for (const list of lists) for (const traits of list) applyTraits(traits, this.classes);
    return state;
  }

  protected override rareItem(tag: Tag, depth: number): unknown {
    if (tag === Tag.Memory) return this.keep(this.buffers[this.count()]);
    if (tag === Tag.Grid || tag === Tag.Runs) return this.section(tag === Tag.Grid ? readGrid : readRuns);
    if (tag !== Tag.Window) return super.rareItem(tag, depth);
    return this.keep(
      makeView(
        this.count(),
        this.buffers[this.count()],
        this.count(),
        this.item(depth) as number | undefined,
      ),
    );
  }

  private section(read: typeof readGrid): Section {
    // It takes its number before its array does.
    const section = this.keep(Object.create(Section.prototype));
    return Object.assign(
      section,
      read(this.item(0) as TypedArray, () => this.count()),
    );
  }
}

let spareEncoder: StateEncoder | undefined;

export function saveState(
  state: unknown,
  { classes = BUILT_IN_CLASSES, name = 'state', warn }: StateOptions = {},
): SavedState {
  const encoder = spareEncoder ?? new StateEncoder();
  spareEncoder = undefined;
  encoder.classes = classes;
  try {
    const [body] = encoder.encode(state, Infinity, name);
    if (encoder.loss !== undefined) warn?.(`${pathTo(encoder.loss[0], state, name)} ${encoder.loss[1]}`);
    return { body, table: encoder.memory.table(), pieces: encoder.memory.pieces() };
  } finally {
    encoder.reset();
    spareEncoder = encoder;
  }
}

export function reviveState({ body, buffers }: LoadedState, classes: Classes = BUILT_IN_CLASSES): unknown {
  return new StateDecoder(buffers, classes).decode([body]);
}
