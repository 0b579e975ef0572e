// The time that the wire takes, and the copying that stands for it.
//
// An adapter copies on no CPU, so the wire's clock stops while the model does. Elapsed time less `paused_ns`
// is then what the job would have taken.
#include <time.h>

#include "model.h"

int64_t wire_now(void) { return now_ns() - fabric->paused_ns; }

int64_t when_wire_shows(int64_t time) { return time + fabric->paused_ns; }

// Gives the value that it had.
static int64_t raise_to(_Atomic int64_t *place, int64_t value) {
  int64_t old = *place;
  while (old < value && !atomic_compare_exchange_weak(place, &old, value)) continue;
  return old;
}

static int64_t thread_cpu_ns(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1000000000 + used.tv_nsec;
}

int copy_between(queue_pair *qp, const span *here, const span *there, uint64_t length, bool outbound) {
  tally *counts = qp->context->tally;
  int64_t start = now_ns(), cpu_before = thread_cpu_ns();
  ssize_t copied = (outbound ? process_vm_writev : process_vm_readv)(fabric->processes[qp->peer->process].pid,
                                                                     here->parts, (size_t)here->count,
                                                                     there->parts, (size_t)there->count, 0);
  int error = copied < 0 ? errno : (uint64_t)copied < length ? EFAULT : 0;
  BUMP(counts->copy_ns, thread_cpu_ns() - cpu_before);
  BUMP(counts->copied_bytes, later(copied, 0));
  int64_t end = now_ns();
  // Copies that overlap stop the clock once.
  int64_t pause = later(0, end - later(start, raise_to(&fabric->paused_until, end)));
  fabric->paused_ns += pause;
  BUMP(counts->paused_ns, pause);
  return error;
}

// Gives the time at which the last byte has left. Adapters take turns among queue pairs by the packet, so a
// single packet does not wait for other messages.
static int64_t occupy(const queue_pair *qp, uint32_t from, uint32_t to, int64_t start, uint64_t length) {
  int64_t gbits = fabric->ports[qp->shared->port].wire_gbits;
  if (gbits == 0) return start;
  int64_t duration = (int64_t)length * 8 / gbits;
  if (length <= 128U << qp->shared->attributes.path_mtu) return start + duration;
  _Atomic int64_t *ends[] = {&fabric->ports[from].sending_until, &fabric->ports[to].receiving_until};
  int64_t end = 0;
  for (int i = 0; i < 2; i++) {
    int64_t until = *ends[i];
    while (!atomic_compare_exchange_weak(ends[i], &until, later(until, start) + duration)) continue;
    end = later(end, later(until, start) + duration);
  }
  return end;
}

static bool takes_time(const shared_port *port) { return port->latency_ns != 0 || port->wire_gbits != 0; }

void time_outbound(queue_pair *qp, uint64_t length) {
  const shared_port *port = &fabric->ports[qp->shared->port];
  if (!takes_time(port)) return;
  int64_t start = later(wire_now(), qp->arrives_at - port->latency_ns);
  qp->arrives_at = occupy(qp, qp->shared->port, qp->peer->port, start, length) + port->latency_ns;
  qp->completes_at = later(qp->completes_at, qp->arrives_at + port->latency_ns);
}

void time_inbound(queue_pair *qp, uint64_t length) {
  const shared_port *port = &fabric->ports[qp->shared->port];
  if (!takes_time(port)) return;
  qp->arrives_at = later(qp->arrives_at, wire_now() + port->latency_ns);
  int64_t sent_at = occupy(qp, qp->peer->port, qp->shared->port, qp->arrives_at, length);
  qp->completes_at = later(qp->completes_at, sent_at + port->latency_ns);
}
