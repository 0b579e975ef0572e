import { packageVersion } from '../base/package.js';

export const version: string = packageVersion();

/** An agent's first line is this and its version. Whatever a login script prints before it is passed over. */
export const GREETING = 'hawser-agent ';
export const HEARTBEAT_MS = 250;
