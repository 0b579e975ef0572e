export interface SignalActions {
  interrupt(signal: NodeJS.Signals): void;
  report(): void;
  forward(signal: NodeJS.Signals): void;
  /** As `forward`, but also for the ranks that have yet to start. */
  notify(signal: NodeJS.Signals): void;
}

/** Handles the launcher's signals until the function that it returns is called. */
export function watchSignals({ interrupt, report, forward, notify }: SignalActions): () => void {
  const handlers = Object.entries({
    SIGINT: interrupt,
    SIGTERM: interrupt,
    SIGHUP: interrupt,
    SIGQUIT: report,
    SIGUSR1: notify,
    SIGUSR2: report,
    // A rank could catch or ignore SIGTSTP, and run on alone.
    SIGTSTP: () => {
      forward('SIGSTOP');
      process.kill(process.pid, 'SIGSTOP');
    },
    SIGCONT: forward,
  });
  for (const [signal, handler] of handlers) process.on(signal, handler);
  return () => handlers.forEach(([signal, handler]) => process.off(signal, handler));
}
