#include "launch/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

typedef void (*signal_handler)(int);

// Any thread may take a signal.
static _Atomic(signal_handler) handlers[NSIG];
static atomic_bool noted;

static void note(int number) {
  atomic_store(&noted, true);
  signal_handler next = atomic_load(&handlers[number]);
  next(number);
}

int hw_signal_note(int number) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) < 0) return -1;
  if (action.sa_handler == note) return 0;
  if ((action.sa_flags & SA_SIGINFO) || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    errno = EINVAL;
    return -1;
  }
  atomic_store(&handlers[number], action.sa_handler);
  action.sa_handler = note;
  return sigaction(number, &action, NULL);
}

bool hw_signal_noted(void) { return atomic_load(&noted); }
