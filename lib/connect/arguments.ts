import { checkSecret } from '../../btl/net/control-opening.js';
import { HawserError } from '../base/errors.js';
import { unknownOption } from '../base/options.js';
import { show, type WaitOptions } from '../comm/checks.js';
import type { Destination } from './caller.js';
import { fieldsOf, type Heard } from './terms.js';

function invalid(call: string, problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', `${call}: ${problem}`);
}

function checkNames(call: string, options: unknown, more: readonly string[]): Heard {
  const fields = fieldsOf(options);
  const problem = unknownOption(fields, ['secret', 'host', 'port', ...more]);
  return problem === undefined ? fields : invalid(call, problem);
}

function checkHost(call: string, host: unknown): string {
  const name = typeof host === 'string' ? host.trim().replace(/^\[(.*)\]$/, '$1') : '';
  return name !== '' ? name : invalid(call, `host must be a name or an address, not ${show(host)}`);
}

/** Digits will do, since a port often comes from a variable or a command line. */
function checkPort(call: string, port: unknown, lowest: number): number {
  const number = typeof port === 'string' && /^\s*\d+\s*$/.test(port) ? Number(port) : port;
  if (typeof number === 'number' && (number & 0xffff) === number && number >= lowest) return number;
  return invalid(call, `port must be a whole number from ${lowest} to 65535, not ${show(port)}`);
}

export function checkListen(options: unknown): Destination {
  const { secret, host = '127.0.0.1', port = 0 } = checkNames('listen', options, []);
  return {
    secret: checkSecret(secret, 'listen: secret'),
    host: checkHost('listen', host),
    port: checkPort('listen', port, 0),
  };
}

export function checkConnect(options: unknown): Destination & WaitOptions {
  const { secret, host, port, timeoutMs, signal } = checkNames('connect', options, ['timeoutMs', 'signal']);
  if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs >= 0))
    invalid('connect', `timeoutMs must be a number, 0 or more, not ${show(timeoutMs)}`);
  if (signal !== undefined && !(signal instanceof AbortSignal))
    invalid('connect', `signal must be an AbortSignal, not ${show(signal)}`);
  return {
    secret: checkSecret(secret, 'connect: secret'),
    host: checkHost('connect', host),
    port: checkPort('connect', port, 1),
    ...{ timeoutMs, signal },
  };
}
