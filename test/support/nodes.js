import { execFileSync } from 'node:child_process';

const { HAWSER_TEST_NODES = '' } = process.env;

const majorOf = (node) => Number.parseInt(execFileSync(node, ['-p', 'process.versions.node'], { env: {} }));
const paths = [...HAWSER_TEST_NODES.split(':').filter(Boolean), process.execPath];

/** The path of each `node` program that the tests may use, by its major version. */
export const nodes = new Map(paths.map((node) => [majorOf(node), node]));
