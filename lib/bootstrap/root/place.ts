// Reads a process's place in a job that has no launcher.
import { checkSecret } from '../../../btl/net/control-opening.js';
import { HawserError, messageOf } from '../../base/errors.js';
import { integer } from '../../settings/setting.js';

/** The root keeps a connection to every rank, and sends each of them every card. */
const MOST_RANKS = 4096;
const VARIABLES = ['HAWSER_ROOT', 'HAWSER_RANK', 'HAWSER_SIZE', 'HAWSER_SECRET'];

export interface Place {
  /** As the user wrote it, for messages. */
  readonly root: string;
  readonly host: string;
  readonly port: number;
  /** The root is named as loopback. A host's own name does not count, whatever it resolves to there. */
  readonly loopback: boolean;
  readonly rank: number;
  readonly size: number;
  readonly secret: Uint8Array;
}

function parseRoot(root: string): Pick<Place, 'root' | 'host' | 'port' | 'loopback'> {
  const [, bracketed, plain, port] = /^(?:tcp:\/\/)?(?:\[(.+)\]|([^\s:/]+)):(\d+)\/?$/.exec(root) ?? [];
  if (!(Number(port) >= 1 && Number(port) <= 65535))
    throw new Error("expected rank 0's host and a port, such as node1:7300 or [fd00::1]:7300");
  const host = bracketed ?? plain;
  return { root, host, port: Number(port), loopback: /^(localhost|127\.[\d.]+|::1)$/i.test(host) };
}

export function readPlace(env: NodeJS.ProcessEnv): Place {
  // A value that was kept in a file ends with a newline.
  const textOf = (name: string): string => env[name]?.trim() ?? '';
  const unset = VARIABLES.filter((name) => textOf(name) === '');
  if (unset.length > 0) {
    const message = `a job with no launcher needs ${VARIABLES.join(', ')}, and this process lacks ${unset.join(', ')}`;
    throw new HawserError('HAWSER_INVALID_SETTING', message);
  }
  function read<T>(name: string, parse: (text: string) => T): T {
    try {
      return parse(textOf(name));
    } catch (error) {
      throw new HawserError('HAWSER_INVALID_SETTING', `bad ${name} "${textOf(name)}": ${messageOf(error)}`);
    }
  }
  const size = read('HAWSER_SIZE', integer(1, MOST_RANKS));
  return {
    ...read('HAWSER_ROOT', parseRoot),
    rank: read('HAWSER_RANK', integer(0, size - 1)),
    size,
    secret: checkSecret(textOf('HAWSER_SECRET'), 'HAWSER_SECRET'),
  };
}
