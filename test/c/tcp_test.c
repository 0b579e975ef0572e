#undef NDEBUG
#include "tcp/tcp.h"

#include <assert.h>

static enum hw_health judge(struct hw_health_state *state, uint32_t heard, uint32_t silent_ms, uint32_t tries,
                            bool window_open) {
  struct hw_tcp_sample sample = {heard, silent_ms, tries, window_open, .sending = true};
  return hw_tcp_judge(&sample, state, 400);
}

static void a_cut_needs_both_silence_and_tries(void) {
  struct hw_health_state state = {0};
  assert(judge(&state, 9, 700, 2, true) == HW_HEALTH_FINE);
  assert(judge(&state, 9, 60000, 1, true) == HW_HEALTH_FINE);
  assert(judge(&state, 9, 1200, 2, true) == HW_HEALTH_DEAD);
}

static void a_full_window_is_alive_while_tries_are_answered(void) {
  struct hw_health_state state = {0};
  for (uint32_t tries = 1; tries < 10; tries++) {
    assert(judge(&state, tries, 0, tries, false) == HW_HEALTH_FINE);
    assert(judge(&state, tries, 120000, tries + 1, false) == HW_HEALTH_FINE);
  }
  assert(judge(&state, 9, 240000, 11, false) == HW_HEALTH_DEAD);
}

static void an_idle_connection_asks_for_a_ping(void) {
  struct hw_health_state state = {0};
  assert(hw_tcp_judge(&(struct hw_tcp_sample){.silent_ms = 399}, &state, 400) == HW_HEALTH_FINE);
  assert(hw_tcp_judge(&(struct hw_tcp_sample){.silent_ms = 400}, &state, 400) == HW_HEALTH_QUIET);
}

int main(void) {
  a_cut_needs_both_silence_and_tries();
  a_full_window_is_alive_while_tries_are_answered();
  an_idle_connection_asks_for_a_ping();
  return 0;
}
