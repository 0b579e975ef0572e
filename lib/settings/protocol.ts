import { bytes, integer, list, seconds } from './setting.js';

export const BUILT_IN_TRANSPORTS: readonly string[] = ['self', 'sm', 'tcp', 'verbs'];

/** Spaces part entries as commas do, except within the path of a script. */
const ENTRY = /(?:\.{1,2}|~)?\/[^,]*?\.[cm]?[jt]s(?![^\s,])|[^\s,]+/g;

/** Built-in names, and the paths and packages of modules. */
function transports(text: string): string[] {
  return (text.match(ENTRY) ?? list(text)).map((entry) =>
    BUILT_IN_TRANSPORTS.includes(entry.toLowerCase()) ? entry.toLowerCase() : entry,
  );
}

export const protocolSettings = {
  btl: {
    argument: 'LIST',
    help: "transports to use: sm, tcp, verbs, or a module's path or package; unset means all built-in ones that work",
    parse: transports,
  },
  credit: {
    argument: 'BYTES',
    help: 'most bytes that one peer may send ahead of their receives',
    default: '2M',
    parse: bytes(0, 2 ** 28),
  },
  giveUp: {
    argument: 'SECONDS',
    help: 'how long to keep trying a peer that has no rail up',
    default: '60',
    parse: seconds,
  },
  spin: {
    argument: 'MICROSECONDS',
    help: 'how long a waiting rank polls before it sleeps; unset means 2000, or none when ranks outnumber CPUs',
    parse: integer(0, 10 ** 9),
  },
};
