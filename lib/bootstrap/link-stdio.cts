// Node queues what a full pipe will not take, and that queue is lost by process.exit() and stuck during a Sync call.
// Blocking writes leave nothing queued. This is CommonJS so that --require can load it before the program.
for (const stream of [process.stdout, process.stderr]) {
  (stream as { _handle?: { setBlocking?(blocking: boolean): void } })._handle?.setBlocking?.(true);
}
