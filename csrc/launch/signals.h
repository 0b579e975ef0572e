// Notes signals as they arrive, for a program that does not return to its event loop.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Steps in front of a signal's handler, which still runs. Returns -1 and sets errno if it has no plain one.
int hw_signal_note(int number);

// Whether any such signal has come.
bool hw_signal_noted(void);

#ifdef __cplusplus
}
#endif
