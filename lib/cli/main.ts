#!/usr/bin/env node
import '../bootstrap/link-signal-guard.js';

// The bundle of program.ts, which loads in half the time of its modules.
await import(new URL('../../bundle/cli/program.js', import.meta.url).href);
