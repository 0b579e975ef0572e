// Asynchronous events and completion channels.
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "model.h"

bool open_events(event_queue *queue) {
  TAILQ_INIT(&queue->waiting);
  queue->fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
  return queue->fd >= 0;
}

void close_events(event_queue *queue) {
  forget_events(queue, NULL);
  close(queue->fd);
}

void raise_event(event_queue *queue, void *subject, struct ibv_async_event body) {
  event *raised = allocate(sizeof *raised);
  raised->subject = subject;
  raised->body = body;
  TAILQ_INSERT_TAIL(&queue->waiting, raised, link);
  eventfd_write(queue->fd, 1);
}

static void drop(event_queue *queue, event *dropped) {
  eventfd_t one;
  eventfd_read(queue->fd, &one);
  TAILQ_REMOVE(&queue->waiting, dropped, link);
  free(dropped);
}

void forget_events(event_queue *queue, const void *subject) {
  for (event *each = TAILQ_FIRST(&queue->waiting), *next; each != NULL; each = next) {
    next = TAILQ_NEXT(each, link);
    if (subject == NULL || each->subject == subject) drop(queue, each);
  }
}

// The descriptor is read only while the context is held, so that its count is always the list's length.
static bool take(context *owner, event_queue *queue, struct ibv_async_event *body) {
  while (TAILQ_EMPTY(&queue->waiting)) {
    if (fcntl(queue->fd, F_GETFL) & O_NONBLOCK) return refuse(EAGAIN);
    unlock(&owner->lock);
    int error = poll(&(struct pollfd){.fd = queue->fd, .events = POLLIN}, 1, -1) < 0 ? errno : 0;
    lock(&owner->lock);
    if (error != 0) return refuse(error);
  }
  *body = TAILQ_FIRST(&queue->waiting)->body;
  drop(queue, TAILQ_FIRST(&queue->waiting));
  return true;
}

void report_port_changes(context *owner) {
  for (uint32_t i = 0; i < owner->device->port_count; i++) {
    for (; owner->flips_seen[i] != owner->settings[i].flips; owner->flips_seen[i]++) {
      owner->up_seen[i] = !owner->up_seen[i];
      enum ibv_event_type type = owner->up_seen[i] ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR;
      raise_event(&owner->events, NULL,
                  (struct ibv_async_event){.element.port_num = (int)i + 1, .event_type = type});
    }
  }
}

static bool is_of_port(const struct ibv_async_event *body) {
  return body->event_type == IBV_EVENT_PORT_ACTIVE || body->event_type == IBV_EVENT_PORT_ERR;
}

int ibv_get_async_event(struct ibv_context *verbs, struct ibv_async_event *body) {
  ENTER(verbs, get_async_event);
  if (!take(owner, &owner->events, body)) return -1;
  if (body->event_type == IBV_EVENT_CQ_ERR) {
    ((completion_queue *)body->element.cq)->async_events_given++;
  } else if (!is_of_port(body)) {
    ((queue_pair *)body->element.qp)->async_events_given++;
  }
  return 0;
}

void ibv_ack_async_event(struct ibv_async_event *body) {
  process_tally->calls.ack_async_event++;
  if (is_of_port(body)) return;
  bool of_cq = body->event_type == IBV_EVENT_CQ_ERR;
  completion_queue *cq = (completion_queue *)body->element.cq;
  queue_pair *qp = (queue_pair *)body->element.qp;
  HOLD(of_cq ? cq->verbs.context : qp->verbs.context);
  if (of_cq ? ++cq->verbs.async_events_completed > cq->async_events_given
            : ++qp->verbs.events_completed > qp->async_events_given) {
    fatal("ibv_ack_async_event: the event was acknowledged already");
  }
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *verbs) {
  ENTER(verbs, create_comp_channel);
  channel *made = allocate(sizeof *made);
  if (!open_events(&made->events)) {
    free(made);
    return NULL;
  }
  made->verbs = (struct ibv_comp_channel){.context = verbs, .fd = made->events.fd};
  owner->children++;
  return &made->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *verbs) {
  ENTER(verbs->context, destroy_comp_channel);
  if (verbs->refcnt > 0) return misuse(EBUSY, "ibv_destroy_comp_channel: a completion queue still uses it");
  close_events(&((channel *)verbs)->events);
  owner->children--;
  free(verbs);
  return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *verbs, struct ibv_cq **cq, void **cq_context) {
  ENTER(verbs->context, get_cq_event);
  struct ibv_async_event body;
  if (!take(owner, &((channel *)verbs)->events, &body)) return -1;
  *cq = body.element.cq;
  *cq_context = body.element.cq->cq_context;
  ((completion_queue *)body.element.cq)->events_given++;
  return 0;
}

void ibv_ack_cq_events(struct ibv_cq *verbs, unsigned count) {
  ENTER(verbs->context, ack_cq_events);
  if (count > ((completion_queue *)verbs)->events_given - verbs->comp_events_completed) {
    fatal("ibv_ack_cq_events: more events are acknowledged than were taken");
  }
  verbs->comp_events_completed += count;
}
