// Holds what a loaded module hands over to the contract's types, which nothing has checked for JavaScript.
import { inspect } from 'node:util';
import { messageOf } from '../../lib/base/errors.js';
import type { SettingsTable } from '../../lib/settings/setting.js';
import { type Btl, BTL_VERSION, type BtlModule, type BtlRecord, type BtlReport } from '../btl.js';
import { MIN_SEND_SIZE, type Rail } from '../btl.js';
import type { OneSidedBtl } from '../one-sided.js';

/** As for the built-in transports. */
const MAX_SEND_SIZE = 2 ** 22;
const MAX_BYTES = 2 ** 30;
/** `--faults` has a meaning for the first, and the second would negate each of its flags. */
const RESERVED_NAMES = ['all', 'no'];

function expect(holds: boolean, what: string, expected: string, found: unknown): void {
  if (!holds)
    throw new Error(
      `${what} must be ${expected}, not ${inspect(found, { depth: 0, breakLength: Infinity })}`,
    );
}

function expectObject(value: unknown, what: string): void {
  expect(
    typeof value === 'object' && value !== null && !(value instanceof Promise),
    what,
    'an object',
    value,
  );
}

function expectType<T>(type: string, object: T, what: string, keys: readonly (keyof T & string)[]): void {
  for (const key of keys) expect(typeof object[key] === type, `${what}${key}`, `a ${type}`, object[key]);
}

function expectArray(value: unknown, what: string): void {
  expect(Array.isArray(value), what, 'an array', value);
}

function present<T>(object: T, keys: readonly (keyof T & string)[]): (keyof T & string)[] {
  return keys.filter((key) => object[key] !== undefined);
}

/** Each of these throws an Error that says what is wrong. */
export function checkModule(module: BtlModule<SettingsTable>): void {
  expectObject(module, 'its default export');
  const { version, name, settings = {} } = module;
  expect(
    Number.isInteger(version),
    'its version',
    `the number of a BTL contract, such as ${BTL_VERSION}`,
    version,
  );
  if (version !== BTL_VERSION) {
    const older = version < BTL_VERSION ? 'the module' : 'Hawser';
    throw new Error(
      `it is written for version ${version} of the BTL contract, and this Hawser has version ${BTL_VERSION}; update ${older}`,
    );
  }
  expect(
    typeof name === 'string' && /^[a-z][a-z\d]*$/.test(name),
    'its name',
    'small letters and digits',
    name,
  );
  if (RESERVED_NAMES.includes(name)) throw new Error(`the name "${name}" is reserved`);
  expectType('function', module, 'its ', ['open', 'describe']);
  expectType('boolean', module, 'its ', present(module, ['guarded']));
  expectObject(settings, 'its settings');
  for (const [key, setting] of Object.entries(settings)) {
    const prefixed = new RegExp(`^${name}[A-Z][A-Za-z\\d]*$`).test(key);
    expect(prefixed, "a setting's key", `the module's name and more, such as ${name}Size`, key);
    expectObject(setting, `settings.${key}`);
    expectType('function', setting, `settings.${key}.`, ['parse']);
    expectType('string', setting, `settings.${key}.`, ['help', ...present(setting, ['argument', 'default'])]);
  }
}

export function checkBtl(btl: Btl, name: string): void {
  expectObject(btl, 'what open() returns');
  expect(btl.name === name, "its transport's name", `the module's, '${name}'`, btl.name);
  expectType('function', btl, "its transport's ", [
    'start',
    'railsTo',
    'forget',
    'poll',
    'arm',
    'disarm',
    'close',
  ]);
  if (btl.shared !== undefined) expectType('function', btl.shared, 'shared.', ['poll', 'arm', 'disarm']);
  try {
    JSON.stringify(btl.address);
  } catch (cause) {
    throw new Error(`its address must be JSON (${messageOf(cause)})`, { cause });
  }
}

export function checkRails(rails: readonly Rail[], btl: OneSidedBtl, peer: number): void {
  expectArray(rails, 'what railsTo() returns');
  for (const rail of rails) {
    expectObject(rail, 'a rail');
    expect(rail.btl === btl.name, "a rail's btl", `the module's name, '${btl.name}'`, rail.btl);
    expect(rail.peer === peer, `the peer of a rail to rank ${peer}`, `${peer}`, rail.peer);
    expectType('string', rail, "a rail's ", ['device']);
    expectObject(rail.outlet, "a rail's outlet");
    expectType('function', rail.outlet, "an outlet's ", ['reserve', 'commit']);
    expectType('function', rail, "a rail's ", ['flush']);
    checkRecord(rail.record);
    for (const copy of ['put', 'get'] as const)
      if (rail.record[copy]) expectType('function', rail, `with record.${copy}, a rail's `, ['expose', copy]);
    if (rail.record.oneSided)
      expectType('function', btl, "with record.oneSided, a transport's ", ['pathsTo']);
  }
}

export function checkReport(report: BtlReport): void {
  expectObject(report, 'what describe() returns');
  expectType('string', report, "its report's ", present(report, ['unusable']));
  expectArray(report.devices, "its report's devices");
  expectArray(report.problems, "its report's problems");
  for (const device of report.devices) {
    expectObject(device, 'a device');
    expectType('string', device, "a device's ", ['name']);
    expectObject(device.details, "a device's details");
    checkRecord(device.record);
  }
}

function checkRecord(record: BtlRecord): void {
  expectObject(record, 'a record');
  const whole = (key: keyof BtlRecord, min: number, max: number): void => {
    const value = record[key] as number;
    const within = Number.isInteger(value) && value >= min && value <= max;
    expect(within, `record.${key}`, `a whole number from ${min} to ${max}`, value);
  };
  expectType('boolean', record, 'record.', ['put', 'get', 'cpuCopies', 'needsAck', 'needsChecksum']);
  expectType('boolean', record, 'record.', present(record, ['dormant', 'oneSided']));
  whole('maxSendSize', MIN_SEND_SIZE, MAX_SEND_SIZE);
  whole('eagerLimit', 0, record.maxSendSize);
  whole('exclusivity', 0, 2 ** 16 - 1);
  for (const key of ['latencyUs', 'bandwidthMBps', ...present(record, ['retryMs'])] as const) {
    const value = record[key] as number;
    expect(Number.isFinite(value) && value > 0, `record.${key}`, 'a number above 0', value);
  }
  // A damaged frame is dropped, and only an acknowledgement's absence brings it again.
  expect(record.needsAck || !record.needsChecksum, 'with needsChecksum, record.needsAck', 'true', false);
  whole('rdmaOffset', 0, MAX_BYTES);
  whole('rdmaAlignment', 1, MAX_BYTES);
  const { rdmaAlignment } = record;
  expect(Number.isInteger(Math.log2(rdmaAlignment)), 'record.rdmaAlignment', 'a power of two', rdmaAlignment);
  const rdma = record.put || record.get;
  whole('minRdmaSize', rdma ? 1 : 0, MAX_BYTES);
  whole('maxRdmaSize', rdma ? rdmaAlignment : 0, MAX_BYTES);
}
