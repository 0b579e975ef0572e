// The thread that does what an adapter does unasked: it retries, times out and raises events.
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model.h"

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, context) contexts;
static sem_t started;

// Peers then learn of this process's death by reading a word.
static void show_life(void) {
  static struct robust_list_head head;
  static struct robust_list entry;
  _Atomic uint32_t *life = &fabric->processes[self].life;
  head.list.next = &entry;
  entry.next = &head.list;
  head.futex_offset = (long)((uintptr_t)life - (uintptr_t)&entry);
  if (syscall(SYS_set_robust_list, &head, sizeof head) != 0) fatal("set_robust_list: %s", strerror(errno));
  *life = (uint32_t)gettid();
}

static int64_t serve(context *served) {
  HOLD(&served->verbs.context);
  int64_t next = NEVER;
  report_port_changes(owner);
  for (queue_pair *qp = LIST_FIRST(&owner->qps); qp != NULL; qp = LIST_NEXT(qp, link)) {
    next = earlier(next, serve_sends(qp));
    next = earlier(next, serve_failure(qp));
  }
  for (completion_queue *cq = LIST_FIRST(&owner->cqs); cq != NULL; cq = LIST_NEXT(cq, link)) {
    if (cq->shared->overrun) break_cq(cq);
    next = earlier(next, notify(cq));
  }
  return next;
}

static void *run(void *unused) {
  prctl(PR_SET_NAME, "model adapter");
  prctl(PR_SET_TIMERSLACK, 1);
  show_life();
  sem_post(&started);
  _Atomic uint32_t *bell = &fabric->processes[self].bell;
  for (;;) {
    uint32_t rung = *bell;
    int64_t next = NEVER;
    pthread_mutex_lock(&contexts_lock);
    for (context *each = LIST_FIRST(&contexts); each != NULL; each = LIST_NEXT(each, link)) {
      next = earlier(next, serve(each));
    }
    pthread_mutex_unlock(&contexts_lock);
    struct timespec until = {.tv_sec = next / 1000000000, .tv_nsec = next % 1000000000};
    syscall(SYS_futex, bell, FUTEX_WAIT_BITSET, rung, next == NEVER ? NULL : &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
  }
  return unused;
}

void start_engine(void) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  sem_init(&started, 0, 0);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&thread, NULL, run, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error != 0) fatal("cannot start a thread: %s", strerror(error));
  pthread_detach(thread);
  while (sem_wait(&started) != 0) continue;
}

void engine_add(context *owner) {
  pthread_mutex_lock(&contexts_lock);
  LIST_INSERT_HEAD(&contexts, owner, link);
  pthread_mutex_unlock(&contexts_lock);
  // A port may have changed since the context looked.
  ring_bell(self);
}

void engine_remove(context *owner) {
  pthread_mutex_lock(&contexts_lock);
  LIST_REMOVE(owner, link);
  pthread_mutex_unlock(&contexts_lock);
}
