// Registrations, and the windows that open part of one to a peer for one transfer.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "verbs/internal.h"

// Each bind changes 8 bits of a window's key, so it is retired before a key could come round again.
#define MOST_BINDS 254
#define BIND_MS 1000

static int access_flags(int access) {
  return (access & HW_LOCAL_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0) |
         (access & HW_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
         (access & HW_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
         (access & HW_REMOTE_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0) |
         (access & HW_WINDOWS ? IBV_ACCESS_MW_BIND : 0);
}

hw_memory *hw_memory_register(hw_domain *domain, void *bytes, size_t length, int access) {
  hw_memory *memory = calloc(1, sizeof *memory);
  if (memory == NULL) return NULL;
  memory->domain = domain;
  // Nothing reads a message's bytes before a completion says so. A device without relaxed ordering ignores
  // the flag.
  unsigned flags = (unsigned)access_flags(access) | (access & HW_ORDERED ? 0 : IBV_ACCESS_RELAXED_ORDERING);
  memory->mr = hw_ibv.reg_mr_iova2(domain->pd, bytes, length, (uintptr_t)bytes, flags);
  if (memory->mr == NULL) {
    free(memory);
    return NULL;
  }
  LIST_INSERT_HEAD(&domain->registrations, memory, link);
  return memory;
}

int hw_memory_deregister(hw_memory *memory) {
  int error = hw_ibv.dereg_mr(memory->mr);
  if (error != 0) return -error;
  LIST_REMOVE(memory, link);
  free(memory);
  return 0;
}

hw_key hw_memory_key(const hw_memory *memory, size_t offset, size_t length) {
  return (hw_key){
      .address = (uintptr_t)memory->mr->addr + offset, .length = length, .secret = memory->mr->rkey};
}

static void close_binder(hw_domain *domain) {
  if (domain->binder) hw_ibv.destroy_qp(domain->binder);
  if (domain->binder_cq) hw_ibv.destroy_cq(domain->binder_cq);
  domain->binder = NULL;
  domain->binder_cq = NULL;
}

// A bind is a request like a send, so it needs a connected queue pair. This one is connected to itself.
int hw_domain_open_binder(hw_domain *domain, const hw_route *route) {
  hw_local_end local;
  if (domain->binder != NULL) return 0;
  int result = hw_local_end_of(domain->port, route, &local);
  if (result != 0) return result;
  domain->binder_cq = hw_ibv.create_cq(domain->port->context, 2, NULL, NULL, 0);
  struct ibv_qp_init_attr shape = {
      .send_cq = domain->binder_cq,
      .recv_cq = domain->binder_cq,
      .cap = {.max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  if (domain->binder_cq != NULL) domain->binder = hw_ibv.create_qp(domain->pd, &shape);
  if (domain->binder == NULL) {
    result = -errno;
  } else {
    local.endpoint.queue_pairs[HW_SMALL] = domain->binder->qp_num;
    result = hw_qp_initialize(domain->binder, &local, false);
    if (result == 0)
      result = hw_qp_make_ready(domain->binder, hw_path_between(&local, &local.endpoint, HW_SMALL));
  }
  if (result != 0) close_binder(domain);
  return result;
}

static bool bind_window(hw_window *window, struct ibv_mw_bind_info range) {
  hw_domain *domain = window->domain;
  struct ibv_mw_bind request = {.send_flags = IBV_SEND_SIGNALED, .bind_info = range};
  struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
  if (domain->binder == NULL) return false;
  window->binds++;
  if (ibv_bind_mw(domain->binder, window->mw, &request) == 0) {
    double deadline = hw_verbs_now_ms() + BIND_MS;
    for (int spins = 0; ibv_poll_cq(domain->binder_cq, 1, &completion) == 0 && hw_verbs_now_ms() < deadline;
         spins++) {
      // Soft-RoCE does the work on a CPU, which may be this one.
      if (spins >= 200) sched_yield();
    }
  }
  if (completion.status != IBV_WC_SUCCESS) close_binder(domain);
  return completion.status == IBV_WC_SUCCESS;
}

static int free_window(hw_window *window, struct hw_windows *list) {
  int error = ibv_dealloc_mw(window->mw);
  if (error != 0) return -error;
  TAILQ_REMOVE(list, window, link);
  free(window);
  return 0;
}

static hw_window *take_window(hw_domain *domain) {
  hw_window *window = TAILQ_FIRST(&domain->spare_windows);
  if (window != NULL) {
    TAILQ_REMOVE(&domain->spare_windows, window, link);
    return window;
  }
  window = calloc(1, sizeof *window);
  if (window == NULL) return NULL;
  window->domain = domain;
  window->mw = ibv_alloc_mw(domain->pd, IBV_MW_TYPE_1);
  if (window->mw != NULL) return window;
  free(window);
  return NULL;
}

hw_window *hw_window_open(hw_memory *memory, size_t offset, size_t length, int access, hw_key *key) {
  hw_domain *domain = memory->domain;
  hw_window *window = take_window(domain);
  if (window == NULL) return NULL;
  TAILQ_INSERT_TAIL(&domain->open_windows, window, link);
  window->mr = memory->mr;
  struct ibv_mw_bind_info range = {.mr = memory->mr,
                                   .addr = (uintptr_t)memory->mr->addr + offset,
                                   .length = length,
                                   .mw_access_flags = (unsigned)access_flags(access)};
  if (!bind_window(window, range)) {
    free_window(window, &domain->open_windows);
    errno = EIO;
    return NULL;
  }
  *key = (hw_key){.address = range.addr, .length = length, .secret = window->mw->rkey};
  return window;
}

int hw_window_close(hw_window *window) {
  hw_domain *domain = window->domain;
  // A length of 0 unbinds. Soft-RoCE's provider reads the registration even so.
  struct ibv_mw_bind_info nothing = {.mr = window->mr};
  if (window->binds >= MOST_BINDS || !bind_window(window, nothing)) {
    return free_window(window, &domain->open_windows);
  }
  TAILQ_REMOVE(&domain->open_windows, window, link);
  TAILQ_INSERT_TAIL(&domain->spare_windows, window, link);
  return 0;
}

void hw_domain_close_windows(hw_domain *domain) {
  close_binder(domain);
  TAILQ_CONCAT(&domain->open_windows, &domain->spare_windows, link);
  for (hw_window *window = TAILQ_FIRST(&domain->open_windows), *next; window != NULL; window = next) {
    next = TAILQ_NEXT(window, link);
    ibv_dealloc_mw(window->mw);
    free(window);
  }
}
#endif
