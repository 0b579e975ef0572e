// Checks on put and get, as far as a rail's record offers them.
import assert from 'node:assert/strict';
import { MAX_KEY_BYTES, type Rail, type Region, type Span, type Transfer } from '../../../btl/btl.js';
import { pattern } from '../pattern.js';
import type { BareRank } from './bare-rank.js';
import type { RailCheck, Rig } from './rig.js';

type Way = 'put' | 'get';
const ACCESS = { put: 'write', get: 'read' } as const;

const same = (a: Uint8Array, b: Uint8Array): boolean => Buffer.compare(a, b) === 0;

/** One rank that exposes memory, and one that puts to it or gets from it. A refused access may cost their connection. */
class Trial {
  /** Of a transfer. Its span lies a `step` into its array, and a `step` into the region, which has a `step` either side. */
  readonly length: number;
  readonly step: number;
  readonly local: Uint8Array;
  readonly remote: Uint8Array;
  outcome: boolean | undefined = undefined;
  private readonly owner: BareRank;
  private readonly copier: BareRank;
  private readonly ownersRail: Rail;

  constructor(
    private readonly rig: Rig,
    readonly way: Way,
  ) {
    [this.owner, this.copier] = rig.pair();
    this.ownersRail = rig.carry(this.copier, this.owner, [0])[0].arrivedOn!;
    const { minRdmaSize, maxRdmaSize, rdmaAlignment } = this.copier.railTo(0).record;
    const aligned = (bytes: number): number => rdmaAlignment * Math.ceil(bytes / rdmaAlignment);
    this.length = Math.min(
      aligned(Math.max(minRdmaSize, 10_001)),
      maxRdmaSize - (maxRdmaSize % rdmaAlignment),
    );
    this.step = aligned(4099);
    this.local = pattern(this.length + 2 * this.step, 1);
    this.remote = pattern(this.length + 4 * this.step, 2);
  }

  get untouched(): boolean {
    return (
      same(this.local, pattern(this.local.length, 1)) && same(this.remote, pattern(this.remote.length, 2))
    );
  }

  expose(access: 'read' | 'write' = ACCESS[this.way]): Region {
    const span = { bytes: this.remote, offset: this.step, length: this.length + 2 * this.step };
    let region: Region | undefined;
    const exposed = (): unknown =>
      (region = this.owner.call('expose', () => this.ownersRail.expose!(span, access)));
    this.rig.until(exposed, 'expose() gave no region');
    assert(region!.key.length <= MAX_KEY_BYTES, `a key has more than ${MAX_KEY_BYTES} bytes`);
    return region!;
  }

  close(region: Region): void {
    this.rig.until(
      () => this.owner.call('close', () => region.close()),
      "a region's close() did not return true",
    );
  }

  /** Undefined if the rail will not. */
  start(key: Uint8Array, keyOffset: number = this.step): Transfer | undefined {
    const { copier, way } = this;
    const rail = copier.railTo(0);
    const span: Span = { bytes: this.local, offset: this.step, length: this.length };
    const done = (ok: boolean): void => {
      copier.witness.hear(`the callback of a ${way}`, rail);
      if (this.outcome !== undefined) copier.witness.breach ??= `the callback of a ${way} was called twice`;
      this.outcome = ok;
    };
    return copier.call(way, () => rail[way]!(span, key.slice(), keyOffset, done));
  }

  begin(key: Uint8Array): Transfer {
    let transfer: Transfer | undefined;
    this.rig.until(() => (transfer = this.start(key)), `${this.way}() began no transfer`);
    return transfer!;
  }

  expectRefusal(what: string, key: Uint8Array, keyOffset?: number): void {
    if (this.start(key, keyOffset) !== undefined)
      this.rig.runFor(undefined, () => this.outcome !== undefined);
    assert(this.untouched, `a ${this.way} ${what} moved bytes`);
    // Where frames may be lost or damaged, a checksum has the last word.
    assert(
      this.outcome !== true || this.ownersRail.record.needsChecksum,
      `a ${this.way} ${what} was reported as done`,
    );
  }
}

function moveExactly(trial: Trial, rig: Rig): void {
  const { way, local, remote, step, length } = trial;
  const [expectedLocal, expectedRemote] = [local.slice(), remote.slice()];
  if (way === 'put') expectedRemote.set(local.subarray(step, step + length), 2 * step);
  else expectedLocal.set(remote.subarray(2 * step, 2 * step + length), step);
  const region = trial.expose();
  trial.begin(region.key);
  rig.until(() => trial.outcome !== undefined, `the callback of a ${way} was not called`);
  assert(trial.outcome, `a ${way} by a good key failed`);
  assert(
    same(local, expectedLocal) && same(remote, expectedRemote),
    `a ${way} did not move exactly its span`,
  );
  trial.close(region);
}

function cancel(trial: Trial, rig: Rig): void {
  trial.begin(trial.expose().key).cancel();
  trial.local.fill(0);
  rig.runFor();
  assert(trial.outcome === undefined, `the callback of a cancelled ${trial.way} was called`);
  assert(!trial.local.some(Boolean), `a cancelled ${trial.way} wrote to local memory`);
}

const TRIALS: readonly ((trial: Trial, rig: Rig) => void)[] = [
  moveExactly,
  cancel,
  (trial) => trial.expectRefusal('past the end of its region', trial.expose().key, 3 * trial.step),
  (trial) => trial.expectRefusal('by a key cut short', trial.expose().key.subarray(0, -1)),
  (trial) => trial.expectRefusal('by a key of noise', pattern(trial.expose().key.length, 3)),
];

const PUT_TRIALS: readonly ((trial: Trial) => void)[] = [
  (trial) => trial.expectRefusal('by a key to read by', trial.expose('read').key),
  (trial) => {
    const region = trial.expose();
    const key = region.key.slice();
    trial.close(region);
    trial.expectRefusal('to a closed region', key);
  },
];

export const rdmaChecks: Record<string, RailCheck> = {
  'any put or get moves exactly its span, by a good key alone, until it is cancelled'(rig) {
    const { record } = rig.pair()[0].railTo(1);
    for (const way of (['put', 'get'] as const).filter((way) => record[way])) {
      for (const run of [...TRIALS, ...(way === 'put' ? PUT_TRIALS : [])]) {
        rig.refuseBreaches();
        rig.close();
        run(new Trial(rig, way), rig);
      }
    }
  },
};
