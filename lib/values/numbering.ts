/** Up to this many, a search costs less than giving each object a hash. */
const FEW = 24;
/** V8 allows a Map 2^24 entries. */
const MAP_ENTRIES = 2 ** 23;

/** Numbers the objects of a value in the order in which they are met. */
export class Numbering {
  private size: number = 0;
  private readonly few: (object | undefined)[] = Array.from({ length: FEW });
  private maps: Map<object, number>[] | undefined = undefined;

  /** The number of an object that was met before. A new one takes the next number, and gives -1. */
  meet(object: object): number {
    const { few, size } = this;
    if (size >= FEW) return this.meetAmongMany(object);
    for (let number = 0; number < size; number++) if (few[number] === object) return number;
    few[this.size++] = object;
    return -1;
  }

  clear(): void {
    for (let number = Math.min(this.size, FEW) - 1; number >= 0; number--) this.few[number] = undefined;
    this.size = 0;
    this.maps = undefined;
  }

  private meetAmongMany(object: object): number {
    const maps = (this.maps ??= [new Map(this.few.map((met, number) => [met!, number]))]);
    for (let index = 0; index < maps.length; index++) {
      const number = maps[index].get(object);
      if (number !== undefined) return number;
    }
    if (this.size % MAP_ENTRIES === 0) maps.push(new Map());
    maps[maps.length - 1].set(object, this.size++);
    return -1;
  }
}
