// `node --import hawser/register app.ts` runs TypeScript, with stack traces that point into it.
import module from 'node:module';
import '../bootstrap/link-signal-guard.js';
import * as hooks from './hooks.js';

const { registerHooks } = module as { registerHooks?: (inThread: typeof hooks) => void };

process.setSourceMapsEnabled(true);
// Node 20 can run hooks only in a thread of their own.
if (registerHooks) registerHooks(hooks);
else module.register('./hooks.js', import.meta.url);
