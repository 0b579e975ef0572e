// Importing this keeps SIGUSR1 from opening a debugger port.
import { createRequire } from 'node:module';
import { packagePath } from '../base/package.js';

export const SIGNAL_GUARD: string = packagePath('dist/lib/bootstrap/link-signal.cjs');

// An import would start Node's lexer for CommonJS, and a bundle would hold a second copy.
createRequire(import.meta.url)(SIGNAL_GUARD);
