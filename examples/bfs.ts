// Breadth-first search of a random directed graph, level by level. Vertex v belongs to rank v % size.
//   hawser run -n 4 examples/bfs.ts [--vertices 50000]
import { parseArgs } from 'node:util';
import { init } from 'hawser';
import { NasRandom } from './support/nas-random.js';
import { wholeNumber } from './support/options.js';

const { values: flags } = parseArgs({ options: { vertices: { type: 'string', default: '50000' } } });
const vertices = wholeNumber('vertices', flags.vertices, 1);
const DEGREE = 4;

function neighboursOf(vertex: number): number[] {
  const random = new NasRandom(314159265);
  random.skip(vertex * DEGREE);
  return Array.from({ length: DEGREE }, () => Math.floor(random.next() * vertices));
}

const world = await init();
/** This rank's vertices that the search has reached. */
const tree = new Map<number, { parent: number; level: number }>();

/** Collective. Sends each note to the owner of the vertex that it starts with, and gives those that came here. */
function tellOwners(notes: number[][]): number[][] {
  const outgoing = new Map<number, number[][]>();
  for (const note of notes) {
    const owner = note[0] % world.size;
    if (!outgoing.has(owner)) outgoing.set(owner, []);
    outgoing.get(owner)!.push(note);
  }
  return [...world.exchangeValueSync(outgoing).values()].flat();
}

const total = (count: number): number => world.allreduceValueSync(count, (a, b) => a + b);

let frontier = world.rank === 0 ? [0] : [];
if (world.rank === 0) tree.set(0, { parent: 0, level: 0 });
let levels = 0;
while (total(frontier.length) > 0) {
  const edges = tellOwners(frontier.flatMap((from) => neighboursOf(from).map((to) => [to, from])));
  levels++;
  frontier = [];
  for (const [vertex, parent] of edges) {
    if (tree.has(vertex)) continue;
    tree.set(vertex, { parent, level: levels });
    frontier.push(vertex);
  }
}

// The tree is right if each vertex has an edge from its parent, one level up, and no edge skips a level or leaves the tree.
const children = [...tree].filter(([vertex]) => vertex !== 0);
for (const [parent, child, level] of tellOwners(
  children.map(([child, { parent, level }]) => [parent, child, level]),
)) {
  if (tree.get(parent)?.level !== level - 1 || !neighboursOf(parent).includes(child))
    throw new Error(`bfs: ${parent} is not a parent of ${child}`);
}
for (const [to, level] of tellOwners(
  [...tree].flatMap(([from, { level }]) => neighboursOf(from).map((to) => [to, level])),
)) {
  if ((tree.get(to)?.level ?? Infinity) > level + 1) throw new Error(`bfs: there is a shorter path to ${to}`);
}
const reached = total(tree.size);
if (world.rank === 0) console.log(`bfs: ok, reached ${reached} of ${vertices} vertices in ${levels} levels`);
