// Completion events. Only a completion that appears after the queue was armed raises one.
#include "model.h"

int req_notify_cq(struct ibv_cq *verbs, int solicited_only) {
  ENTER(verbs->context, req_notify_cq);
  completion_queue *cq = (completion_queue *)verbs;
  if (solicited_only) return misuse(EOPNOTSUPP, "ibv_req_notify_cq: solicited events are not modelled");
  if (verbs->channel == NULL) return misuse(EINVAL, "ibv_req_notify_cq: the queue has no channel");
  notify(cq);
  if (cq->armed) return 0;
  cq->armed = true;
  cq->news_at = NEVER;
  for (uint32_t i = cq->departure_count; i > 0 && !is_ready(departure_at(cq, i - 1)->ready_at); i--) {
    cq->news_at = departure_at(cq, i - 1)->ready_at;
  }
  const arrival *entry;
  for (cq->watched = cq->head; (entry = arrival_at(cq, cq->watched)) != NULL && is_ready(entry->ready_at);) {
    cq->watched++;
  }
  cq->shared->armed = true;
  // A sender that came before that has not seen it.
  wait_out(&owner->shared->ingress);
  if (notify(cq) != NEVER) ring_bell(self);
  return 0;
}

int64_t notify(completion_queue *cq) {
  if (!cq->armed) return NEVER;
  const arrival *entry = arrival_at(cq, cq->watched);
  int64_t news_at = earlier(cq->news_at, entry == NULL ? NEVER : entry->ready_at);
  if ((int32_t)(cq->head - cq->watched) > 0) news_at = 0;
  if (news_at == NEVER) return NEVER;
  if (!is_ready(news_at)) return when_wire_shows(news_at);
  cq->armed = cq->shared->armed = false;
  BUMP(context_of(cq->verbs.context)->tally->wake_ups, 1);
  raise_event(&((channel *)cq->verbs.channel)->events, cq,
              (struct ibv_async_event){.element.cq = &cq->verbs});
  return NEVER;
}
