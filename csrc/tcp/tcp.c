#include "tcp/tcp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/socket.h>

#include "core/sockets.h"

#define DEAD_AFTER_MS 1100
#define DEAD_AFTER_TRIES 2
// What waits in the kernel behind a slow rail cannot move to a fast one.
#define MOST_UNSENT_BYTES (256 << 10)

// The C library's struct stops short of the kernel's. An older kernel leaves the later fields zero.
struct kernel_tcp_info {
  uint8_t state, ca_state, retransmits, probes, unused_0[4];
  uint32_t unused_1[4], unacked, unused_2[6], last_data_recv_ms, last_ack_recv_ms, unused_3[20];
  uint32_t segs_in, notsent_bytes, unused_4[20], snd_wnd;
};
_Static_assert(offsetof(struct kernel_tcp_info, unacked) == offsetof(struct tcp_info, tcpi_unacked),
               "layout");
_Static_assert(offsetof(struct kernel_tcp_info, last_ack_recv_ms) ==
                   offsetof(struct tcp_info, tcpi_last_ack_recv),
               "layout");
_Static_assert(offsetof(struct kernel_tcp_info, segs_in) == 140, "layout");
_Static_assert(offsetof(struct kernel_tcp_info, snd_wnd) == 228, "layout");

enum hw_health hw_tcp_judge(const struct hw_tcp_sample *sample, struct hw_health_state *state,
                            uint32_t quiet_ms) {
  // A peer whose window is full answers each try, yet the kernel may go on counting them.
  if (sample->heard != state->heard || sample->tries < state->answered_tries) {
    state->heard = sample->heard;
    state->answered_tries = sample->window_open ? 0 : sample->tries;
  }
  if (sample->silent_ms >= DEAD_AFTER_MS && sample->tries >= state->answered_tries + DEAD_AFTER_TRIES) {
    return HW_HEALTH_DEAD;
  }
  return sample->silent_ms >= quiet_ms && !sample->sending ? HW_HEALTH_QUIET : HW_HEALTH_FINE;
}

int hw_tcp_health(int fd, struct hw_health_state *state, uint32_t quiet_ms) {
  struct kernel_tcp_info info = {0};
  socklen_t length = sizeof info;
  if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) != 0) return -errno;
  struct hw_tcp_sample sample = {
      .heard = info.segs_in,
      .silent_ms =
          info.last_ack_recv_ms < info.last_data_recv_ms ? info.last_ack_recv_ms : info.last_data_recv_ms,
      .tries = (uint32_t)info.retransmits + info.probes,
      .window_open = info.snd_wnd > 0,
      .sending = info.unacked > 0 || info.notsent_bytes > 0,
  };
  return (int)hw_tcp_judge(&sample, state, quiet_ms);
}

int hw_tcp_keep_alive(int fd, bool wanted) {
  if (wanted) {
    hw_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    hw_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    hw_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
  }
  // Keep-alive stands back while bytes are unacknowledged. This limit is safe only while no window can fill.
  hw_set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, wanted ? 4000 : 0);
  return hw_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, wanted);
}

int hw_tcp_tune(int fd, bool loopback) {
  if (!loopback) return hw_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MOST_UNSENT_BYTES);
  // Loopback has no congestion to control. Reno is always allowed, costs least, and does not pace as BBR
  // does.
  return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1) == 0 ? 0 : -errno;
}

int hw_tcp_reset(int fd) {
  struct linger at_once = {.l_onoff = 1, .l_linger = 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  return hw_close(fd);
}
