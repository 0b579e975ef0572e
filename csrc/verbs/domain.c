// Protection domains. A key is good only on the queue pairs of its own.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <stdlib.h>

#include "verbs/internal.h"

hw_domain *hw_domain_open(hw_port *port, bool guarded) {
  hw_domain *domain = calloc(1, sizeof *domain);
  if (domain == NULL) return NULL;
  domain->pd = hw_ibv.alloc_pd(port->context);
  if (domain->pd == NULL) {
    free(domain);
    return NULL;
  }
  domain->port = port;
  domain->guarded = guarded;
  domain->users = 1;
  LIST_INIT(&domain->registrations);
  TAILQ_INIT(&domain->open_windows);
  TAILQ_INIT(&domain->spare_windows);
  LIST_INSERT_HEAD(&port->domains, domain, link);
  return domain;
}

void hw_domain_close(hw_domain *domain) {
  hw_port *port = domain->port;
  if (port->sharer == domain) {
    for (hw_connection *connection = LIST_FIRST(&port->closing), *next; connection != NULL;
         connection = next) {
      next = LIST_NEXT(connection, link);
      if (connection->domain == domain) hw_connection_destroy(connection);
    }
    hw_port_unshare_receives(port);
  }
  hw_domain_close_windows(domain);
  for (hw_memory *memory = LIST_FIRST(&domain->registrations), *next; memory != NULL; memory = next) {
    next = LIST_NEXT(memory, link);
    hw_ibv.dereg_mr(memory->mr);
    free(memory);
  }
  LIST_REMOVE(domain, link);
  hw_domain_release(domain);
}

void hw_domain_release(hw_domain *domain) {
  if (--domain->users > 0) return;
  hw_ibv.dealloc_pd(domain->pd);
  free(domain);
}
#endif
