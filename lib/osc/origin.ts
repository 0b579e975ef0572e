// Checks the program's accesses, and hands each to its target's route.
import type { ErrorCode } from '../base/errors.js';
import { writable } from '../coll/arguments.js';
import type { ElementType } from '../coll/element.js';
import { NAMED_OPS } from '../coll/ops/op.js';
import { checkData, checkRank, checkRunning, NO_RANK, show } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import { type Convertor, type Data, isData } from '../data/convertor.js';
import { byteLengthOfArray, nameOfArray, type TypedArray } from '../data/typed-array.js';
import type { Counters } from '../pml/counters.js';
import { DONE, type Operation } from '../pml/operation.js';
import { COMPARE_AND_SWAP } from './native.js';
import { type Operands, SHORT_BYTES } from './operands.js';
import { operatorsOf } from './part.js';
import type { Fetch } from './route.js';
import type { WindowState } from './state.js';
import { Claim, type Target } from './target.js';

const OPS: readonly string[] = [...NAMED_OPS, 'replace'];

export class Origin {
  private readonly stack: Stack;
  private readonly counters: Counters;
  private readonly type: ElementType;
  private readonly elementBytes: number;
  private readonly operands: Operands;
  private readonly targets: readonly (Target | undefined)[];
  private lastOp: unknown = 'sum';
  private lastOpNumber: number = OPS.indexOf('sum');

  constructor(private readonly window: WindowState) {
    this.stack = window.stack;
    this.counters = window.stack.counters;
    this.type = window.shape.type;
    this.elementBytes = this.type.bytes;
    this.operands = window.operands;
    this.targets = window.targets;
  }

  put(data: Data, rank: number, offset: number): void {
    const source = this.sourceOf('put', data);
    const target = this.reach('put', rank, offset, source.length);
    this.counters.windowPuts++;
    target?.route.put(source, offset * this.elementBytes);
  }

  get(into: Data, rank: number, offset: number): void {
    const buffer = writable(this.stack, 'into', this.bind('get', 'into', into));
    const target = this.reach('get', rank, offset, buffer.length);
    this.counters.windowGets++;
    target?.route.get(buffer, offset * this.elementBytes);
  }

  accumulate(data: Data, rank: number, offset: number, op: string): void {
    const source = this.sourceOf('accumulate', data);
    if (source.typeName !== this.type.name) this.refuseType(source);
    const number = this.opNumber('accumulate', op);
    const target = this.reach('accumulate', rank, offset, source.length);
    this.counters.windowAtomics++;
    target?.route.accumulate(source, offset * this.elementBytes, number);
  }

  fetchAndOp(value: number | bigint, rank: number, offset: number, op: string): Fetch {
    return this.fetch('fetchAndOp', value, rank, offset, this.opNumber('fetchAndOp', op));
  }

  compareAndSwap(expected: number | bigint, value: number | bigint, rank: number, offset: number): Fetch {
    if (!this.isElement(expected)) this.refuseValue('compareAndSwap', 'expected', expected);
    this.operands.setExpected(expected);
    return this.fetch('compareAndSwap', value, rank, offset, COMPARE_AND_SWAP);
  }

  flush(rank: number | undefined): Operation {
    this.checkLive('flush');
    if (rank === undefined) return this.window.flushAll();
    const target = this.targetOf(rank);
    return target === undefined ? DONE : target.flush();
  }

  lock(rank: number, exclusive: boolean): Operation {
    this.checkLive('lock');
    const target = this.targetOf(rank);
    if (target === undefined) return DONE;
    if (target.claim !== Claim.None) {
      const has = target.claim === Claim.Held ? 'holds' : 'awaits';
      this.refuse('HAWSER_INVALID_STATE', 'lock', `this rank already ${has} the lock on rank ${rank}`);
    }
    this.counters.windowLocks++;
    target.claim = Claim.Awaited;
    const granted = target.route.lock(exclusive);
    if (granted.done) settleClaim(target, granted);
    else granted.watch(settleClaim.bind(undefined, target, granted));
    return granted;
  }

  unlock(rank: number): Operation {
    this.checkLive('unlock');
    const target = this.targetOf(rank);
    if (target === undefined) return DONE;
    if (target.claim !== Claim.Held) {
      const lacks = target.claim === Claim.Awaited ? 'still awaits' : 'does not hold';
      this.refuse('HAWSER_INVALID_STATE', 'unlock', `this rank ${lacks} the lock on rank ${rank}`);
    }
    this.window.touch(target);
    return target.unlock();
  }

  fence(): Operation {
    this.checkUsable('fence');
    return this.window.fence();
  }

  free(): Operation {
    this.checkUsable('free');
    const locked = this.window.used().find(({ claim }) => claim !== Claim.None);
    if (locked !== undefined) this.refuse('HAWSER_INVALID_STATE', 'free', `unlock rank ${locked.rank} first`);
    return this.window.free();
  }

  checkUsable(call: string): void {
    if (this.window.freed === true || this.stack.finalized === true) this.refuseEnded(call);
  }

  refuse(code: ErrorCode, call: string, problem: string): never {
    throw this.window.post.error(code, `${call}: ${problem}`);
  }

  private fetch(call: string, value: number | bigint, rank: number, offset: number, op: number): Fetch {
    this.checkLive(call);
    if (!this.isElement(value)) this.refuseValue(call, 'value', value);
    checkRank(this.stack, rank, this.targets.length, 'rank');
    const { route } = this.reach(call, rank, offset, this.elementBytes)!;
    this.operands.setValue(value);
    this.counters.windowAtomics++;
    return route.fetch(offset * this.elementBytes, op);
  }

  private isElement(value: unknown): boolean {
    if (this.operands.isBig) return typeof value === 'bigint';
    return this.type.isFloat ? typeof value === 'number' : Number.isInteger(value);
  }

  private sourceOf(call: string, data: Data): Convertor {
    const bytes = nameOfArray(data) === this.type.name ? byteLengthOfArray(data as TypedArray) : 0;
    if (bytes > 0 && bytes <= SHORT_BYTES) return this.operands.copyOf(data as TypedArray, bytes);
    return this.bind(call, 'data', data);
  }

  private bind(call: string, role: string, data: Data): Convertor {
    const known = this.stack.convertors.find(data);
    return known !== undefined && known.intact() ? known : this.bindAfresh(call, role, data);
  }

  private bindAfresh(call: string, role: string, data: Data): Convertor {
    if (!isData(data)) {
      const expected = `a typed array or a section, such as ${this.type.name}.of(x)`;
      this.refuse('HAWSER_INVALID_BUFFER', call, `${role} must be ${expected}, not ${show(data)}`);
    }
    checkData(this.stack, data, role);
    return this.stack.convertors.add(data);
  }

  /** Undefined if there is nothing to do. */
  private reach(call: string, rank: number, offset: number, bytes: number): Target | undefined {
    const { elementBytes } = this;
    this.checkUsable(call);
    const target = this.targetOf(rank);
    if ((bytes & (elementBytes - 1)) !== 0) this.refuseBytes(call, bytes);
    if (target === undefined) return undefined;
    if (!(Number.isInteger(offset) && offset >= 0 && bytes <= (target.length - offset) * elementBytes))
      this.refuseRange(call, target, offset, bytes / elementBytes);
    if (bytes === 0) return undefined;
    if (target.listed === true) target.dirty = true;
    else this.window.touch(target);
    return target;
  }

  private targetOf(rank: number): Target | undefined {
    return (typeof rank === 'number' ? this.targets[rank] : undefined) ?? this.firstUse(rank);
  }

  private firstUse(rank: number): Target | undefined {
    if (rank === NO_RANK) return undefined;
    checkRank(this.stack, rank, this.targets.length, 'rank');
    return this.window.target(rank | 0);
  }

  private opNumber(call: string, op: unknown): number {
    return op === this.lastOp ? this.lastOpNumber : this.newOp(call, op);
  }

  private newOp(call: string, op: unknown): number {
    const number = OPS.indexOf(op as string);
    const refuse = (problem: string): never => this.refuse('HAWSER_INVALID_ARGUMENT', call, problem);
    if (number < 0) refuse(`op must be one of ${OPS.join(', ')}, not ${show(op)}`);
    if (((operatorsOf(this.type) >> number) & 1) === 0)
      refuse(`${op} needs integers, not a ${this.type.name}`);
    if (this.window.shape.atomics === 'adapter' && op !== 'sum')
      refuse(`an adapter's atomics have only sum and compareAndSwap, not ${op}`);
    this.lastOp = op;
    return (this.lastOpNumber = number);
  }

  /** For the calls whose outcome depends on timing. */
  private checkLive(call: string): void {
    this.checkUsable(call);
    if (this.stack.replayable === true) this.refuseUnderRecovery(call);
  }

  // Apart from the checks, which V8 then finds short enough to inline.
  private refuseEnded(call: string): never {
    checkRunning(this.stack);
    this.refuse('HAWSER_INVALID_STATE', call, 'this window has been freed');
  }

  private refuseUnderRecovery(call: string): never {
    const reason =
      'under --recover accesses apply only at a fence, since a replay could not repeat their timing';
    this.refuse('HAWSER_INVALID_STATE', call, `${reason}; use put, get, accumulate and fence`);
  }

  private refuseRange(call: string, { rank, length }: Target, offset: number, count: number): never {
    const problem =
      Number.isInteger(offset) && offset >= 0
        ? `${count} elements at offset ${offset} lie outside the ${length} of rank ${rank}`
        : `offset must be a whole number, 0 or more, not ${show(offset)}`;
    this.refuse('HAWSER_INVALID_ARGUMENT', call, problem);
  }

  private refuseBytes(call: string, bytes: number): never {
    const { name, bytes: each } = this.type;
    this.refuse(
      'HAWSER_INVALID_BUFFER',
      call,
      `${bytes} bytes are no whole number of ${name}'s ${each}-byte elements`,
    );
  }

  private refuseType({ typeName = 'plain bytes' }: Convertor): never {
    const problem = `data must be a ${this.type.name}, as the window is, not ${typeName}`;
    this.refuse('HAWSER_TYPE_MISMATCH', 'accumulate', problem);
  }

  private refuseValue(call: string, name: string, value: unknown): never {
    const expected = this.operands.isBig ? 'bigint' : this.type.isFloat ? 'number' : 'whole number';
    const problem = `${name} must be a ${expected} for a ${this.type.name}, not ${show(value)}`;
    this.refuse('HAWSER_INVALID_ARGUMENT', call, problem);
  }
}

function settleClaim(target: Target, { error }: Operation): void {
  target.claim = error === undefined ? Claim.Held : Claim.None;
}
