/** One setting, declared once. Its flag and variable follow from its key: giveUp is --give-up and HAWSER_GIVE_UP. */
export interface Setting<T> {
  /** What the flag takes, such as BYTES. A switch has none. */
  readonly argument?: string;
  readonly help: string;
  /** As a user would type it. Without one, the value is undefined unless set. */
  readonly default?: string;
  /** Throws an Error that says what is expected. */
  parse(text: string): T;
}

/** Settings by their keys. */
export type SettingsTable = Readonly<Record<string, Setting<unknown>>>;

/** What a table's settings read as. */
export type ValuesOf<Table extends SettingsTable> = {
  readonly [K in keyof Table]:
    ReturnType<Table[K]['parse']> | (Table[K] extends { default: string } ? never : undefined);
};

const UNITS: Record<string, number> = { '': 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };

/** A count of bytes, with an optional K, M or G (also KB, KiB and so on; all are powers of 1024). */
export function bytes(min: number, max: number): (text: string) => number {
  return (text) => {
    const match = /^(\d+)\s*(?:([kmg])i?)?b?$/i.exec(text);
    const value = match ? Number(match[1]) * UNITS[match[2]?.toLowerCase() ?? ''] : NaN;
    if (value >= min && value <= max) return value;
    throw new Error(`expected a size from ${min} to ${max} bytes, such as 4096 or 64K`);
  };
}

export function powerOfTwo(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = bytes(min, max)(text);
    if (Number.isInteger(Math.log2(value))) return value;
    throw new Error('expected a power of two');
  };
}

export function integer(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new Error(`expected a whole number from ${min} to ${max}`);
  };
}

export function seconds(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new Error('expected a number of seconds above 0');
}

export function onOrOff(text: string): boolean {
  if (/^(1|true|on|yes)$/i.test(text)) return true;
  if (/^(0|false|off|no)$/i.test(text)) return false;
  throw new Error('expected 1 or 0');
}

export function list(text: string): string[] {
  const items = text.split(/[\s,]+/).filter((item) => item !== '');
  if (items.length > 0) return items;
  throw new Error('expected a comma-separated list');
}
