// node --test examples/transport/unix.test.mjs
import { test } from 'node:test';
import { conformanceTests } from 'hawser/btl/conformance';

for (const { name, run } of conformanceTests(new URL('unix.ts', import.meta.url))) test(name, run);
