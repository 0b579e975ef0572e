// Runs walk.js, and lists in the file CALLS each call by which a rank changes or syncs the checkpoint folder.
// The rank VICTIM is killed before the call whose number, within its process, is first in the file DOOM.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { CALLS, DOOM, VICTIM, HAWSER_RANK: rank = '0', HAWSER_CHECKPOINT_DIR: saved } = process.env;
const { writeSync } = fs;
const calls = fs.openSync(CALLS, 'a');
let doom = Infinity;
if (rank === VICTIM) {
  const [first = Infinity, ...rest] = JSON.parse(fs.readFileSync(DOOM, 'utf8'));
  fs.writeFileSync(DOOM, JSON.stringify(rest));
  doom = first;
}

for (const name of [
  'mkdirSync',
  'writeFileSync',
  'fsync',
  'fsyncSync',
  'renameSync',
  'rmSync',
  'unlinkSync',
  'rmdirSync',
]) {
  const real = fs[name];
  fs[name] = (target, ...rest) => {
    const path = typeof target === 'number' ? fs.readlinkSync(`/proc/self/fd/${target}`) : String(target);
    if (path.startsWith(saved)) {
      const killed = doom-- === 0;
      const place = path.slice(saved.length).replace(/hawser-|-[0-9a-f]{16}(-\d+)?/g, '') || '/';
      writeSync(calls, `${rank} ${killed ? 'killed at ' : ''}${name.replace('Sync', '')} ${place}\n`);
      if (killed) process.kill(process.pid, 'SIGKILL');
    }
    return real(target, ...rest);
  };
}
syncBuiltinESMExports();
await import('./walk.js');
