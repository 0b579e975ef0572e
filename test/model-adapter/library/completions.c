// Completion queues. Peers write arrivals to a shared ring, and the owner keeps its departures to itself.
#include "model.h"

// A failed completion has no opcode, so this is none of them.
#define UNDEFINED_OPCODE 0x7f

static size_t ring_bytes(uint32_t mask) { return ((size_t)mask + 1) * sizeof(arrival); }

// A poll in another thread may still be looking at the old ring, which then reads as empty.
static void set_capacity(completion_queue *cq, uint32_t capacity) {
  uint32_t mask = mask_for(capacity) | cq->mask;
  arrival *arrivals = allocate_shared(ring_bytes(mask));
  departure *departures = allocate(((size_t)mask + 1) * sizeof *departures);
  for (uint32_t i = cq->head; i != cq->shared->tail; i++) {
    memcpy(&arrivals[i & mask], &cq->arrivals[i & cq->mask], sizeof *arrivals);
  }
  for (uint32_t i = 0; i < cq->departure_count; i++) departures[i] = *departure_at(cq, i);
  if (cq->arrivals != NULL) free_shared(cq->arrivals, ring_bytes(cq->mask));
  free(cq->departures);
  cq->arrivals = arrivals;
  cq->departures = departures;
  cq->first_departure = 0;
  cq->mask = cq->shared->mask = mask;
  cq->shared->ring = offset_of(arrivals);
  cq->shared->capacity = capacity;
  cq->verbs.cqe = (int)capacity;
}

static int check_capacity(const context *owner, int capacity, const char *call) {
  if (capacity >= 1 && capacity <= owner->settings->max_cqe) return 0;
  return misuse(EINVAL, "%s: %d entries are not between 1 and max_cqe", call, capacity);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *verbs, int capacity, void *cq_context,
                             struct ibv_comp_channel *events, int vector) {
  ENTER(verbs, create_cq);
  if (vector != 0) return refuse(misuse(EINVAL, "ibv_create_cq: there is no completion vector %d", vector));
  if (events != NULL && events->context != verbs) {
    return refuse(misuse(EINVAL, "ibv_create_cq: the channel is of another context"));
  }
  int error = check_capacity(owner, capacity, "ibv_create_cq");
  if (error == 0) error = charge(owner, owner->settings->cq_bytes, "ibv_create_cq");
  if (error != 0) return refuse(error);
  completion_queue *cq = allocate(sizeof *cq);
  cq->verbs = (struct ibv_cq){.context = verbs, .channel = events, .cq_context = cq_context};
  cq->charge = owner->settings->cq_bytes;
  cq->shared = allocate_shared(sizeof *cq->shared);
  set_capacity(cq, (uint32_t)capacity);
  if (events != NULL) events->refcnt++;
  owner->children++;
  LIST_INSERT_HEAD(&owner->cqs, cq, link);
  return &cq->verbs;
}

int ibv_resize_cq(struct ibv_cq *verbs, int capacity) {
  ENTER(verbs->context, resize_cq);
  completion_queue *cq = (completion_queue *)verbs;
  if (!owner->settings->resize_cq) return unsupported(owner);
  int error = check_capacity(owner, capacity, "ibv_resize_cq");
  if (error != 0) return error;
  lock_ingress(owner->shared);
  bool fits = cq->shared->tail - cq->head + cq->departure_count <= (uint32_t)capacity;
  if (fits) set_capacity(cq, (uint32_t)capacity);
  unlock(&owner->shared->ingress);
  return fits ? 0 : misuse(EINVAL, "ibv_resize_cq: it holds more than %d completions", capacity);
}

int ibv_destroy_cq(struct ibv_cq *verbs) {
  ENTER(verbs->context, destroy_cq);
  completion_queue *cq = (completion_queue *)verbs;
  if (cq->users > 0) return misuse(EBUSY, "ibv_destroy_cq: a queue pair still uses it");
  if (cq->events_given != verbs->comp_events_completed ||
      cq->async_events_given != verbs->async_events_completed) {
    fatal("ibv_destroy_cq: an event is not acknowledged, so this would wait for ever");
  }
  forget_events(&owner->events, cq);
  if (verbs->channel != NULL) {
    forget_events(&((channel *)verbs->channel)->events, cq);
    verbs->channel->refcnt--;
  }
  LIST_REMOVE(cq, link);
  owner->children--;
  refund(owner, cq->charge);
  free_shared(cq->arrivals, ring_bytes(cq->mask));
  free_shared(cq->shared, sizeof *cq->shared);
  free(cq->departures);
  free(cq);
  return 0;
}

void break_cq(completion_queue *cq) {
  if (cq->broken) return;
  cq->broken = true;
  misuse(0, "a completion queue of %d entries is overrun", cq->verbs.cqe);
  raise_event(&context_of(cq->verbs.context)->events, cq,
              (struct ibv_async_event){.element.cq = &cq->verbs, .event_type = IBV_EVENT_CQ_ERR});
}

static bool holds_too_many(const completion_queue *cq, uint32_t departures) {
  uint32_t capacity = (uint32_t)cq->verbs.cqe;
  // Nearly always known without a look at the senders' memory.
  if (departures + context_of(cq->verbs.context)->receives_out <= capacity) return false;
  return departures > capacity || arrival_at(cq, cq->head + capacity - departures) != NULL;
}

void add_departure(completion_queue *cq, const departure *done) {
  uint32_t count = cq->departure_count;
  if (holds_too_many(cq, count + 1)) break_cq(cq);
  if (cq->broken) return;
  uint32_t place = count;
  for (; place > 0 && departure_at(cq, place - 1)->ready_at > done->ready_at; place--) {
    *departure_at(cq, place) = *departure_at(cq, place - 1);
  }
  *departure_at(cq, place) = *done;
  PUBLISH(cq->departure_count, count + 1);
  if (!cq->armed || done->ready_at >= cq->news_at) return;
  cq->news_at = done->ready_at;
  if (notify(cq) != NEVER) ring_bell(self);
}

static bool take_departure(completion_queue *cq, struct ibv_wc *completion) {
  uint32_t count = cq->departure_count;
  const departure *done = departure_at(cq, 0);
  if (count == 0 || !is_ready(done->ready_at)) return false;
  *completion = (struct ibv_wc){.wr_id = done->id,
                                .status = done->status,
                                .opcode = done->status == IBV_WC_SUCCESS ? done->opcode : UNDEFINED_OPCODE,
                                .byte_len = done->length,
                                .qp_num = done->qp->verbs.qp_num};
  done->qp->retired = done->requests;
  done->qp->reads_retired = done->reads;
  cq->first_departure = count == 1 ? 0 : cq->first_departure + 1;
  PUBLISH(cq->departure_count, count - 1);
  return true;
}

static enum ibv_wc_status unstage(const completion_queue *cq, const arrival *entry, const queue_pair *qp) {
  const receive *buffer = &qp->receives->slots[entry->slot];
  span memory;
  const char *problem = resolve_all(qp->context->shared, qp->receives->pd, buffer->parts, (int)buffer->count,
                                    IBV_ACCESS_LOCAL_WRITE, &memory);
  if (problem != NULL)
    return misuse(IBV_WC_LOC_PROT_ERR, "a receive buffer, before it was polled: %s", problem);
  const uint8_t *bytes = entry->payload == IN_ARRIVAL
                             ? entry->bytes
                             : &cq->shared->stage[(entry->stage_end - in_lines(entry->length)) % STAGE_BYTES];
  scatter(&memory, bytes, entry->length);
  return IBV_WC_SUCCESS;
}

static void pass(completion_queue *cq, const arrival *entry) {
  PUBLISH(cq->shared->stage_head, entry->stage_end);
  PUBLISH(cq->head, cq->head + 1);
  PUBLISH(cq->shared->head, cq->head);
}

static bool take_arrival(completion_queue *cq, struct ibv_wc *completion) {
  const arrival *entry;
  while ((entry = arrival_at(cq, cq->head)) != NULL && entry->payload == ERASED) pass(cq, entry);
  if (entry == NULL || !is_ready(entry->ready_at)) return false;
  queue_pair *qp = fabric->qps[entry->qp_num].owner;
  enum ibv_wc_status status = entry->payload == IN_PLACE ? entry->status : unstage(cq, entry, qp);
  *completion = (struct ibv_wc){.wr_id = qp->receives->slots[entry->slot].id,
                                .status = status,
                                .opcode = status == IBV_WC_SUCCESS ? entry->opcode : UNDEFINED_OPCODE,
                                .byte_len = entry->length,
                                .imm_data = entry->immediate,
                                .qp_num = entry->qp_num,
                                .wc_flags = entry->flags};
  BUMP(qp->context->tally->receives, status == IBV_WC_SUCCESS);
  free_slot(qp->context, qp->receives, entry->slot);
  pass(cq, entry);
  return true;
}

int poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *completions) {
  completion_queue *cq = (completion_queue *)verbs;
  BUMP(context_of(verbs->context)->tally->calls.poll_cq, 1);
  // Fetches an arrival's second line along with its first.
  __builtin_prefetch((char *)&cq->arrivals[cq->head & cq->mask] + 64);
  if (cq->departure_count == 0 && arrival_at(cq, cq->head) == NULL) return 0;
  HOLD(verbs->context);
  if (cq->shared->overrun || holds_too_many(cq, cq->departure_count)) break_cq(cq);
  if (cq->broken) return -EOVERFLOW;
  int count = 0;
  while (count < most && take_departure(cq, &completions[count])) count++;
  while (count < most && take_arrival(cq, &completions[count])) count++;
  return count;
}

void hurry_arrivals(completion_queue *cq) {
  arrival *entry;
  for (uint32_t i = cq->head; (entry = arrival_at(cq, i)) != NULL; i++) entry->ready_at = 0;
}

void erase_completions(queue_pair *qp) {
  completion_queue *cq = (completion_queue *)qp->verbs.send_cq;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < cq->departure_count; i++) {
    if (departure_at(cq, i)->qp != qp) *departure_at(cq, kept++) = *departure_at(cq, i);
  }
  cq->departure_count = kept;
  cq = (completion_queue *)qp->verbs.recv_cq;
  arrival *entry;
  for (uint32_t i = cq->head; (entry = arrival_at(cq, i)) != NULL; i++) {
    if (entry->qp_num != qp->verbs.qp_num || entry->payload == ERASED) continue;
    entry->payload = ERASED;
    lose_slot(qp, entry->slot);
  }
  while ((entry = arrival_at(cq, cq->head)) != NULL && entry->payload == ERASED) pass(cq, entry);
}
