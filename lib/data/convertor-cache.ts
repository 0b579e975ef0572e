import { type Convertor, convertorOf, convertorWithin, type Data, NO_DATA } from './convertor.js';
import { Section } from './section.js';

const SLOTS = 160;
/** The cache keeps buffers alive, so it starts afresh when it has been given this much of them. */
const RETAINED_BYTES = 2 ** 26;
const KNOWN_BUFFERS = 8;
/** In pairs, chosen by the top byte of a hash: a stencil cuts the same face from two arrays in turn. */
const SECTION_SLOTS = 256;
const RETAINED_LAYOUT_WORDS = 2 ** 12;

interface KnownSection {
  readonly section: Section;
  readonly convertor: Convertor;
}

class Entry {
  /** The one that was asked for after this, the last time. */
  successor: Entry = this;

  constructor(
    public data: unknown,
    public convertor: Convertor,
  ) {}
}

/** The convertors of the arrays in use. Making one costs as much as the rest of a send, and loops reuse their arrays. */
export class ConvertorCache {
  private readonly keys: unknown[] = [];
  private readonly entries: Entry[] = [];
  private readonly sections: (KnownSection | undefined)[] = new Array(SECTION_SLOTS).fill(undefined);
  private readonly nothing: Entry = new Entry(this, NO_DATA);
  private last: Entry = this.nothing;
  private oldest: number = 0;
  private readonly buffers: ArrayBufferLike[] = [];
  private retainedBytes: number = 0;

  /** Undefined unless `add` has seen it lately. Its memory may have been lost since. */
  find(data: unknown): Convertor | undefined {
    const { last } = this;
    // Between two uses of one array, its entry keeps its successor.
    let entry = last.data === data ? last : last.successor;
    if (entry.data !== data) {
      if (data instanceof Section) return this.findSection(data);
      const slot = this.keys.indexOf(data);
      if (slot < 0) return undefined;
      entry = last.successor = this.entries[slot];
    }
    this.last = entry;
    return entry.convertor;
  }

  add(data: Data): Convertor {
    const convertor = convertorOf(data);
    if (data instanceof Section) {
      if (!convertor.resizable) this.of(data.array);
      return convertor;
    }
    const buffer = convertor.buffer!;
    // What can change its length is measured anew each time, and so is what would look the same once it was lost.
    if (convertor.length === 0 || convertor.resizable || (buffer as { growable?: boolean }).growable === true)
      return convertor;
    if (!this.buffers.includes(buffer)) this.retain(buffer);
    const slot = this.oldest;
    this.oldest = (slot + 1) % SLOTS;
    const entry = (this.entries[slot] ??= new Entry(data, convertor));
    this.keys[slot] = entry.data = data;
    entry.convertor = convertor;
    this.last = this.last.successor = entry;
    return convertor;
  }

  of(data: Data): Convertor {
    return this.find(data) ?? this.add(data);
  }

  /** Call a few times a second, so that no buffer outlives the program's use of it for long. */
  clear(): void {
    this.keys.length = this.entries.length = this.buffers.length = this.oldest = this.retainedBytes = 0;
    this.sections.fill(undefined);
    this.last = this.nothing.successor = this.nothing;
  }

  /** Programs make a section afresh for each call, so it is known by what it holds. */
  private findSection(section: Section): Convertor | undefined {
    const { array, layout, start, end } = section;
    const slot = (Math.imul(start ^ Math.imul(end, 0x2c1b3c6d), 0x297a2d39) >>> 24) & ~1;
    const { sections } = this;
    for (let way = slot; way < slot + 2; way++) {
      const known = sections[way]?.section;
      if (known?.array === array && known.layout === layout && known.start === start && known.end === end)
        return sections[way]!.convertor;
    }
    const whole = this.find(array);
    if (whole === undefined || !whole.intact() || end * section.elementBytes > whole.length) return undefined;
    const convertor = convertorWithin(section, whole);
    if (convertor.length > 0 && (layout === undefined || layout.length <= RETAINED_LAYOUT_WORDS)) {
      sections[slot + 1] = sections[slot];
      sections[slot] = { section, convertor };
    }
    return convertor;
  }

  private retain(buffer: ArrayBufferLike): void {
    if (this.retainedBytes > RETAINED_BYTES) this.clear();
    this.retainedBytes += buffer.byteLength;
    if (this.buffers.push(buffer) > KNOWN_BUFFERS) this.buffers.shift();
  }
}
