// The system calls that a PMI-1 client needs and Node does not offer.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Makes `fd` blocking and closed in children. False if it is not a connected stream socket.
bool hw_pmi_adopt(int fd);

// Sends one request once the server has read the one before, because Slurm takes each read for
// one request. Returns 0 or an errno.
int hw_pmi_send(int fd, const char *request);

// Sends `request` as the process exits: see hw_last_act.
void hw_pmi_send_at_exit(int fd, const char *request);

// Runs `act` as the process exits, after the launcher has read its output. An abort sent any sooner
// has the rank killed before Node prints the exception that caused it.
void hw_last_act(void (*act)(void));

#ifdef __cplusplus
}
#endif
