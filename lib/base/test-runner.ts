/** Whether node:test, vitest or jest started this process, or one of its ancestors. */
export function underTestRunner(): boolean {
  return ['NODE_TEST_CONTEXT', 'VITEST', 'JEST_WORKER_ID'].some((name) => process.env[name]);
}
