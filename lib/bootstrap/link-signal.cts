// Node answers SIGUSR1 by opening a debugger port that anyone on the host can use, and batch systems send it as a notice.
// A listener takes that over. This is CommonJS so that --require can load it before the program.
import fs = require('node:fs');
import threads = require('node:worker_threads');

/** By a flag, or by code that ran earlier, as an editor's does. */
function debuggerWanted(): boolean {
  const { execArgv, env, moduleLoadList } = process as typeof process & { moduleLoadList: string[] };
  const flags = [...execArgv, env.NODE_OPTIONS].join(' ');
  return (
    /--inspect([-_](brk|wait))?(?![-\w])/.test(flags) || moduleLoadList.includes('NativeModule inspector')
  );
}

if (threads.isMainThread) {
  process.on('SIGUSR1', () => {});
  // An agent takes this descriptor to mean that the signal is now safe to send.
  fs.openSync(__filename, 'r');
  if (process.features.inspector && !debuggerWanted()) {
    // The signal may have come while Node was starting.
    const inspector = module.require('node:inspector') as typeof import('node:inspector');
    if (inspector.url() !== undefined) {
      inspector.close();
      // Node acts on one signal twice: at once, and in the next turn of its event loop.
      setImmediate(() => inspector.close());
    }
  }
}
