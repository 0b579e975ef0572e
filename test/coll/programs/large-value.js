// Moves a value that holds a large array, and prints how many copies of it each rank's memory grew by.
import assert from 'node:assert/strict';
import { init } from 'hawser';

const [call, bytes] = [process.argv[2], Number(process.argv[3])];
const world = await init();
const before = process.resourceUsage().maxRSS;
let value = world.rank === 0 ? { nested: [new Float64Array(bytes / 8).fill(1.5)] } : undefined;
if (call === 'bcastValue') value = await world.bcastValue(value);
else if (world.rank === 0) await world.sendValue(value, 1);
else ({ value } = await world.recvValue(0));
const [field] = value.nested;
assert.deepEqual([field.byteLength, field[0], field.at(-1)], [bytes, 1.5, 1.5]);
const copies = await world.gatherValue(((process.resourceUsage().maxRSS - before) * 1024) / bytes);
if (copies) console.log(JSON.stringify(copies));
