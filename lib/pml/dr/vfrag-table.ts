import { Vfrag } from './vfrag.js';

const MOST_SPARES = 128;

/** The vfrags that have not wholly arrived, by id. Their records are used again, since every short message takes one. */
export class VfragTable {
  size: number = 0;
  /** A power of two long. Open ids lie within one window, which bounds its growth. */
  private slots: (Vfrag | undefined)[] = new Array(8).fill(undefined);
  private readonly spares: Vfrag[] = [];

  get(id: number): Vfrag | undefined {
    const vfrag = this.slots[this.slotOf(id)];
    return vfrag !== undefined && vfrag.id === id ? vfrag : undefined;
  }

  open(id: number, count: number, length: number): Vfrag {
    while (this.slots[this.slotOf(id)] !== undefined) this.grow();
    const vfrag = this.spares.pop() ?? new Vfrag();
    vfrag.id = id;
    vfrag.count = count;
    vfrag.length = length;
    this.size++;
    return (this.slots[this.slotOf(id)] = vfrag);
  }

  /** Nothing may refer to the vfrag or its copies afterwards. */
  release(vfrag: Vfrag): void {
    this.slots[this.slotOf(vfrag.id)] = undefined;
    this.size--;
    vfrag.clear();
    if (this.spares.length < MOST_SPARES) this.spares.push(vfrag);
  }

  clear(): void {
    this.slots.fill(undefined);
    this.size = 0;
  }

  private slotOf(id: number): number {
    return id & (this.slots.length - 1);
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Array(old.length * 2).fill(undefined);
    for (const vfrag of old) if (vfrag !== undefined) this.slots[this.slotOf(vfrag.id)] = vfrag;
  }
}
