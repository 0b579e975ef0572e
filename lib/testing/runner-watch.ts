// A runner that is killed leaves its test files' processes running, and a job that hangs would keep one alive for good.
import { underTestRunner } from '../base/test-runner.js';

const POLL_MS = 200;

/** Where tests run in the runner's own process, its parent is only a shell, which may go. */
const isRunnersChild =
  underTestRunner() && (process.env.NODE_TEST_CONTEXT !== undefined || process.send !== undefined);
const runner = process.ppid;

/** Calls `gone` if the runner that started this process dies. Gives the function that ends the watch. */
export function watchRunner(gone: () => void): () => void {
  if (!isRunnersChild) return () => {};
  const timer = setInterval(() => process.ppid !== runner && gone(), POLL_MS);
  return () => clearInterval(timer);
}
