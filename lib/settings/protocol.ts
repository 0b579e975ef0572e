import { bytes, integer, list, seconds } from './setting.js';

const TRANSPORTS = ['self', 'sm', 'tcp', 'verbs'];

function transports(text: string): string[] {
  const names = list(text.toLowerCase());
  const unknown = names.find((name) => !TRANSPORTS.includes(name));
  if (unknown !== undefined)
    throw new Error(`there is no transport "${unknown}"; choose from sm, tcp, verbs`);
  return names;
}

export const protocolSettings = {
  btl: {
    argument: 'LIST',
    help: 'transports to use, of sm, tcp and verbs; unset means all that work',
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
