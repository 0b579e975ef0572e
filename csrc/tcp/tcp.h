// TCP's options, and what the kernel knows of a connection's health. Failures are negative errno values.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum hw_health { HW_HEALTH_FINE, HW_HEALTH_QUIET, HW_HEALTH_DEAD };

// The part of TCP_INFO that health is judged by.
struct hw_tcp_sample {
  // Segments of any kind that have come, which wraps.
  uint32_t heard;
  uint32_t silent_ms;
  // Retransmissions and probes in a row.
  uint32_t tries;
  bool window_open;
  bool sending;
};

// Kept between judgements, and zero at first.
struct hw_health_state {
  uint32_t heard;
  uint32_t answered_tries;
};

enum hw_health hw_tcp_judge(const struct hw_tcp_sample *sample, struct hw_health_state *state,
                            uint32_t quiet_ms);
int hw_tcp_health(int fd, struct hw_health_state *state, uint32_t quiet_ms);

int hw_tcp_keep_alive(int fd, bool wanted);
int hw_tcp_tune(int fd, bool loopback);
int hw_tcp_reset(int fd);

#ifdef __cplusplus
}
#endif
