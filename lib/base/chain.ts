export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue threaded through its items, so that adding and removing any of them allocates nothing. */
export class Chain<T extends Linked<T>> {
  first: T | undefined = undefined;
  private last: T | undefined = undefined;

  push(item: T): void {
    item.previous = this.last;
    if (this.last === undefined) this.first = item;
    else this.last.next = item;
    this.last = item;
  }

  remove(item: T): void {
    const { previous, next } = item;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    item.previous = item.next = undefined;
  }

  shift(): T | undefined {
    const { first } = this;
    if (first !== undefined) this.remove(first);
    return first;
  }

  toArray(): T[] {
    return linkedFrom(this.first);
  }
}

export function linkedFrom<T extends Linked<T>>(first: T | undefined): T[] {
  const items = [];
  for (let item = first; item !== undefined; item = item.next) items.push(item);
  return items;
}
