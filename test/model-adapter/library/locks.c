// Waiting for a lock whose holder may be in another process, off the CPU, or dead.
#include <sched.h>
#include <time.h>

#include "model.h"

#define SPINS 2000
#define YIELDS 20

static void back_off(unsigned tries) {
  if (tries < SPINS) return;
  if (tries < SPINS + YIELDS) {
    sched_yield();
  } else {
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
  }
}

bool wait_for_lock(shared_lock *word) {
  for (unsigned tries = 0;; tries++) {
    uint32_t holder = *word;
    if ((holder == 0 || !is_alive(holder)) && atomic_compare_exchange_strong(word, &holder, self)) {
      return holder != 0;
    }
    back_off(tries);
  }
}

void wait_out(shared_lock *word) {
  uint32_t holder = *word;
  for (unsigned tries = 0; holder != 0 && *word == holder && is_alive(holder); tries++) back_off(tries);
}
