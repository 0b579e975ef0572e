const earlier = (a, b) => a.time < b.time || (a.time === b.time && a.order < b.order);

/** Virtual time, in milliseconds: a heap of actions. Those due at the same time run in the order given. */
export class Clock {
  now = 0;
  #heap = [];
  #scheduled = 0;

  get nextTime() {
    return this.#heap[0]?.time ?? Infinity;
  }

  after(delayMs, action) {
    this.at(this.now + delayMs, action);
  }

  at(time, action) {
    if (time === Infinity) return;
    const heap = this.#heap;
    const event = { time: Math.max(time, this.now), order: this.#scheduled++, action };
    let index = heap.length;
    while (index > 0 && earlier(event, heap[(index - 1) >> 1])) {
      heap[index] = heap[(index - 1) >> 1];
      index = (index - 1) >> 1;
    }
    heap[index] = event;
  }

  /** Jumps to the next action and runs it. */
  step() {
    const heap = this.#heap;
    const [first] = heap;
    const last = heap.pop();
    if (heap.length > 0) {
      let index = 0;
      for (let child = 1; child < heap.length; child = 2 * index + 1) {
        if (child + 1 < heap.length && earlier(heap[child + 1], heap[child])) child++;
        if (!earlier(heap[child], last)) break;
        heap[index] = heap[child];
        index = child;
      }
      heap[index] = last;
    }
    this.now = first.time;
    first.action();
  }
}
