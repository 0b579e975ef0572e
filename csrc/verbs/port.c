// A port of an adapter: its state, its addresses and its events.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/internal.h"

#define MOST_READS 16
#define MOST_GIDS 65536
// It checks an access by a window against the registration's bounds alone.
#define SOFT_ROCE_VENDOR 0xffffff

static struct ibv_context *open_device(const char *name) {
  struct ibv_device **devices = hw_ibv.get_device_list(NULL);
  if (devices == NULL) return NULL;
  struct ibv_device **device = devices;
  while (*device != NULL && strcmp(hw_ibv.get_device_name(*device), name) != 0) device++;
  errno = ENODEV;
  struct ibv_context *context = *device == NULL ? NULL : hw_ibv.open_device(*device);
  int error = errno;
  hw_ibv.free_device_list(devices);
  errno = error;
  return context;
}

hw_port *hw_port_open(const char *device, int number) {
  hw_port *port = calloc(1, sizeof *port);
  if (port == NULL) return NULL;
  port->context = open_device(device);
  if (port->context == NULL) {
    free(port);
    return NULL;
  }
  port->number = (uint8_t)number;
  LIST_INIT(&port->connections);
  LIST_INIT(&port->closing);
  LIST_INIT(&port->domains);
  fcntl(port->context->async_fd, F_SETFL, O_NONBLOCK);
  return port;
}

void hw_port_close(hw_port *port) {
  while (!LIST_EMPTY(&port->connections)) hw_connection_destroy(LIST_FIRST(&port->connections));
  while (!LIST_EMPTY(&port->closing)) hw_connection_destroy(LIST_FIRST(&port->closing));
  while (!LIST_EMPTY(&port->domains)) hw_domain_close(LIST_FIRST(&port->domains));
  hw_port_close_queues(port);
  hw_ibv.close_device(port->context);
  free(port);
}

static int query_port(hw_port *port, struct ibv_port_attr *attributes) {
  memset(attributes, 0, sizeof *attributes);
  return -hw_ibv.query_port(port->context, port->number, (void *)attributes);
}

// XDR and later do not fit `active_speed`. Their field is declared here, so that older headers serve.
static int speed_of(const hw_port *port, const struct ibv_port_attr *attributes) {
  union {
    struct ibv_port_attr known;
    struct {
      uint32_t before[13];
      uint32_t active_speed_ex;
    } newer;
  } all;
  memset(&all, 0, sizeof all);
  struct verbs_context *extended = verbs_get_ctx_op(port->context, query_port);
  if (extended != NULL) extended->query_port(port->context, port->number, &all.known, sizeof all);
  return all.newer.active_speed_ex != 0 ? (int)all.newer.active_speed_ex : attributes->active_speed;
}

int hw_port_query(hw_port *port, hw_port_state *state) {
  struct ibv_device_attr device;
  struct ibv_port_attr attributes;
  int result = -hw_ibv.query_device(port->context, &device);
  if (result == 0) result = query_port(port, &attributes);
  if (result != 0) return result;
  int reads =
      device.max_qp_rd_atom < device.max_qp_init_rd_atom ? device.max_qp_rd_atom : device.max_qp_init_rd_atom;
  port->reads = (uint8_t)(reads < MOST_READS ? reads : MOST_READS);
  port->atomics = device.atomic_cap != IBV_ATOMIC_NONE;
  *state = (hw_port_state){
      .active = attributes.state == IBV_PORT_ACTIVE,
      .ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
      .iwarp = port->context->device->transport_type != IBV_TRANSPORT_IB,
      .atomics = port->atomics,
      .loose_windows = device.vendor_id == SOFT_ROCE_VENDOR,
      .lid = attributes.lid,
      .mtu = 128 << attributes.active_mtu,
      .width = attributes.active_width,
      .speed = speed_of(port, &attributes),
      .max_receives = device.max_srq > 0 ? device.max_srq_wr : 0,
      .max_message = attributes.max_msg_sz,
      .partition_keys = attributes.pkey_tbl_len,
  };
  return 0;
}

int hw_port_gids(hw_port *port, hw_gid **gids) {
  *gids = NULL;
  // The kernel refuses an array that is too short for the entries in use.
  long count = -EINVAL;
  for (size_t capacity = 64; count == -EINVAL && capacity <= MOST_GIDS; capacity *= 4) {
    free(*gids);
    *gids = calloc(capacity, sizeof **gids);
    if (*gids == NULL) return -ENOMEM;
    count = hw_ibv.query_gid_table(port->context, *gids, capacity, 0, sizeof **gids);
  }
  return (int)count;
}

int hw_port_partition_key(hw_port *port, int index) {
  __be16 key = 0;
  return hw_ibv.query_pkey(port->context, port->number, index, &key) == 0 ? ntohs(key) : 0;
}

bool hw_port_has_windows(hw_port *port) {
  struct ibv_pd *pd = hw_ibv.alloc_pd(port->context);
  if (pd == NULL) return false;
  struct ibv_mw *window = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
  if (window != NULL) ibv_dealloc_mw(window);
  hw_ibv.dealloc_pd(pd);
  return window != NULL;
}

int hw_local_end_of(hw_port *port, const hw_route *route, hw_local_end *local) {
  struct ibv_port_attr attributes;
  union ibv_gid gid;
  // A path has 8 bits for it.
  if (route->gid_index > UINT8_MAX) return -ERANGE;
  int result = query_port(port, &attributes);
  if (result != 0) return result;
  if (hw_ibv.query_gid(port->context, port->number, route->gid_index, &gid) != 0) return -EADDRNOTAVAIL;
  *local = (hw_local_end){
      .endpoint = {.lid = attributes.lid, .mtu = (uint8_t)attributes.active_mtu, .reads = port->reads},
      .ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
      .needs_gid = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
      .port = port->number,
      .route = *route,
  };
  memcpy(local->endpoint.gid, gid.raw, sizeof gid.raw);
  return 0;
}

int hw_port_event_fd(const hw_port *port) { return port->context->async_fd; }

// A queue pair's own failures are left to its completions.
static int hear(const hw_port *port, const struct ibv_async_event *event) {
  switch (event->event_type) {
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_GID_CHANGE:
      return event->element.port_num == port->number ? HW_PORT_CHANGED : 0;
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_SRQ_ERR:
      return HW_DEVICE_FAILED;
    case IBV_EVENT_CQ_ERR:
      // A binder's has no context.
      return event->element.cq->cq_context == NULL ? 0 : HW_DEVICE_FAILED;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      ((hw_connection *)event->element.qp->qp_context)->spent++;
      return 0;
    default:
      return 0;
  }
}

int hw_port_take_events(hw_port *port) {
  int events = 0;
  struct ibv_async_event event;
  while (hw_ibv.get_async_event(port->context, &event) == 0) {
    events |= hear(port, &event);
    hw_ibv.ack_async_event(&event);
  }
  return errno == EAGAIN || errno == EINTR ? events : events | HW_DEVICE_FAILED;
}
#endif
