import { readFileSync } from 'node:fs';

const manifest = new URL('../../../package.json', import.meta.url);
export const version: string = JSON.parse(readFileSync(manifest, 'utf8')).version;

/** An agent's first line is this and its version. Whatever a login script prints before it is passed over. */
export const GREETING = 'hawser-agent ';
export const HEARTBEAT_MS = 250;
