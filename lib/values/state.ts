// A program's state: a value that also keeps the sharing of its memory, and its objects' traits.
// It is stored as a body, and then a value: [STATE_VERSION, the saved buffers]. The body is the state's own item, and
// then lists of traits, ending with undefined. None of it depends on the version of Node.
import { types } from 'node:util';
import { HawserError } from '../base/errors.js';
import { decode, encode } from './codec.js';
import { Decoder } from './decoder.js';
import { Encoder } from './encoder.js';
import { type Encoded, Tag } from './format.js';
import { pathTo, tracksLength } from './inspection.js';
import { Memory, restoreBuffer, type SavedBuffer } from './memory.js';
import { applyTraits, Classes, type OnLoss, type Traits, traitsOf } from './traits.js';
import { isDetached, kindOf, makeView, maxLengthOf } from './views.js';

export const STATE_VERSION = 1;

const BUILT_IN_CLASSES = new Classes();

export interface StateOptions {
  readonly classes?: Classes;
  /** What messages call the state. */
  readonly name?: string;
  /** Hears of the first thing that will come back otherwise than it is. */
  readonly warn?: (loss: string) => void;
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
}

let spareEncoder: StateEncoder | undefined;

/** The state's large arrays are among the result uncopied, so store it before the program goes on. */
export function encodeState(
  state: unknown,
  { classes = BUILT_IN_CLASSES, name = 'state', warn }: StateOptions = {},
): Encoded {
  const encoder = spareEncoder ?? new StateEncoder();
  spareEncoder = undefined;
  encoder.classes = classes;
  try {
    const [body] = encoder.encode(state, Infinity, name);
    if (encoder.loss !== undefined) warn?.(`${pathTo(encoder.loss[0], state, name)} ${encoder.loss[1]}`);
    return [body, ...encode([STATE_VERSION, encoder.memory.save()])];
  } finally {
    encoder.reset();
    spareEncoder = encoder;
  }
}

/** Each array after the second must fill its buffer, which the state may take over. */
export function decodeState([body, ...rest]: Encoded, classes: Classes = BUILT_IN_CLASSES): unknown {
  const [version, buffers] = decode(rest) as [number, SavedBuffer[]];
  if (version !== STATE_VERSION) {
    throw new HawserError(
      'HAWSER_UNRECOVERABLE',
      `the state has version ${version}, and this Hawser reads ${STATE_VERSION}`,
    );
  }
  return new StateDecoder(buffers.map(restoreBuffer), classes).decode([body]);
}
