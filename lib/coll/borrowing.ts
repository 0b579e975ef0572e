import { HawserError } from '../base/errors.js';
import type { Data } from '../data/convertor.js';
import { Staging } from '../data/staging.js';
import { Section } from '../data/section.js';
import { isTypedArray, type TypedArray } from '../data/typed-array.js';
import { checkData } from '../comm/checks.js';
import type { Caller } from './arguments.js';
import { elementTypeOf } from './element.js';

/** The program's memory that a collective uses while the program runs on, and may transfer or resize it. */
export class Borrowing {
  private readonly watched: { memory: TypedArray | ArrayBufferLike; bytes: number }[] = [];
  private readonly stagings: Staging[] = [];
  private readonly results: { staging: Staging; result: Data }[] = [];

  constructor(private readonly caller: Caller) {}

  get staged(): boolean {
    return this.stagings.length > 0;
  }

  watch(data: Data): void {
    // A DataView throws when its memory is lost, where these only lose their length.
    const memory =
      data instanceof Section
        ? data.array
        : isTypedArray(data) || !ArrayBuffer.isView(data)
          ? data
          : data.buffer;
    this.watched.push({ memory, bytes: memory.byteLength });
  }

  /** `data`, or a copy if it is resizable. */
  borrow(data: Data): Data {
    const { stack } = this.caller;
    checkData(stack, data, 'an array');
    this.watch(data);
    const original = stack.convertors.of(data);
    if (!original.resizable) return data;
    const staging = new Staging(original, 'copied');
    this.stagings.push(staging);
    if (!isTypedArray(data)) return staging.buffer;
    return new (elementTypeOf(this.caller, 'data', data).array as Uint8ArrayConstructor)(staging.buffer);
  }

  fills(result: Data): void {
    const staging = this.stagings.find(
      ({ buffer }) => buffer === (ArrayBuffer.isView(result) ? result.buffer : result),
    );
    if (staging !== undefined) this.results.push({ staging, result });
  }

  loss(): Error | undefined {
    if (this.watched.every(({ memory, bytes }) => memory.byteLength >= bytes)) return undefined;
    const { stack, name } = this.caller;
    const problem = `rank ${stack.rank}: an array was transferred or shrunk during ${name}`;
    return new HawserError('HAWSER_BUFFER_DETACHED', problem);
  }

  /** Hands over the results that went into copies. */
  repay(): void {
    for (const { staging, result } of this.results) {
      if (!staging.writeBack(ArrayBuffer.isView(result) ? result.byteOffset : 0, result.byteLength))
        throw this.loss();
    }
  }
}
