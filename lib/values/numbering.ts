/** Up to this many, a search costs less than giving each object a hash. */
const FEW = 32;
/** V8 allows a Map or a Set 2^24 entries. */
const MAX_ENTRIES = 2 ** 23;

/** Numbers the objects of a value in the order in which they are met. */
export class Numbering {
  private size: number = 0;
  private readonly few: (object | undefined)[] = Array.from({ length: FEW });
  /** Takes one look-up for each object, where a Map takes two. It serves until one is met again. */
  private met: Set<object> | undefined = undefined;
  private maps: Map<object, number>[] | undefined = undefined;

  /** The number of an object that was met before. A new one takes the next number, and gives -1. */
  meet(object: object): number {
    const { few, size } = this;
    if (size >= FEW)
      return this.maps === undefined ? this.meetInSet(object) : this.meetInMaps(object, this.maps);
    for (let number = 0; number < size; number++) if (few[number] === object) return number;
    few[this.size++] = object;
    return -1;
  }

  clear(): void {
    for (let number = Math.min(this.size, FEW) - 1; number >= 0; number--) this.few[number] = undefined;
    this.size = 0;
    this.met = this.maps = undefined;
  }

  private meetInSet(object: object): number {
    const met = (this.met ??= new Set(this.few as object[]));
    if (this.size < MAX_ENTRIES && met.add(object).size > this.size) {
      this.size++;
      return -1;
    }
    const numbers = new Map<object, number>();
    for (const earlier of met) numbers.set(earlier, numbers.size);
    this.met = undefined;
    return this.meetInMaps(object, (this.maps = [numbers]));
  }

  private meetInMaps(object: object, maps: Map<object, number>[]): number {
    for (let index = 0; index < maps.length; index++) {
      const number = maps[index].get(object);
      if (number !== undefined) return number;
    }
    if (this.size % MAX_ENTRIES === 0) maps.push(new Map());
    maps[maps.length - 1].set(object, this.size++);
    return -1;
  }
}
