// Every rank swaps a checked message with every other. Each then prints the rails that carried any, and its listeners.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { init, stats } from '../../../../dist/lib/index.js';
import { checkPattern, pattern } from '../../../support/pattern.js';

function listeningPorts() {
  const own = readdirSync('/proc/self/fd').map((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`);
    } catch {
      // The listing's own descriptor has closed.
      return '';
    }
  });
  return ['tcp', 'tcp6']
    .flatMap((table) => readFileSync(`/proc/self/net/${table}`, 'utf8').split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((fields) => fields[3] === '0A' && own.includes(`socket:[${fields[9]}]`))
    .map((fields) => Number.parseInt(fields[1].split(':')[1], 16));
}

const comm = await init();
const { rank, size } = comm;
for (let shift = 1; shift < size; shift++) {
  const [to, from] = [(rank + shift) % size, (rank + size - shift) % size];
  const into = new Uint8Array(4_000_001);
  comm.sendrecvSync(pattern(into.length, rank), to, into, from);
  checkPattern(into, from);
}
const used = stats().rails.filter((rail) => rail.bytesSent > 0);
const rails = used.map(({ btl, device }) => (btl === 'tcp' ? device : btl)).sort();
console.log(JSON.stringify({ rails, ports: listeningPorts() }));
