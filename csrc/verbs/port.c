// A port of an adapter: its state, its addresses and its events.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/internal.h"

#define MOST_READS 16
#define MOST_GIDS 65536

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
  LIST_INIT(&port->pairs);
  LIST_INIT(&port->registrations);
  TAILQ_INIT(&port->open_windows);
  TAILQ_INIT(&port->spare_windows);
  fcntl(port->context->async_fd, F_SETFL, O_NONBLOCK);
  return port;
}

void hw_port_close(hw_port *port) {
  while (!LIST_EMPTY(&port->pairs)) hw_queue_pair_close(LIST_FIRST(&port->pairs));
  hw_port_close_windows(port);
  for (hw_memory *memory = LIST_FIRST(&port->registrations), *next; memory != NULL; memory = next) {
    next = LIST_NEXT(memory, link);
    hw_ibv.dereg_mr(memory->mr);
    free(memory);
  }
  hw_port_deactivate(port);
  hw_ibv.close_device(port->context);
  free(port);
}

static int query_port(hw_port *port, struct ibv_port_attr *attributes) {
  memset(attributes, 0, sizeof *attributes);
  return -hw_ibv.query_port(port->context, port->number, (void *)attributes);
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
  *state = (hw_port_state){
      .active = attributes.state == IBV_PORT_ACTIVE,
      .ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
      .iwarp = port->context->device->transport_type != IBV_TRANSPORT_IB,
      .windows = (device.device_cap_flags & IBV_DEVICE_MEM_WINDOW) != 0,
      .lid = attributes.lid,
      .mtu = 128 << attributes.active_mtu,
      .width = attributes.active_width,
      .speed = attributes.active_speed,
      .max_receives = device.max_srq > 0 ? device.max_srq_wr : 0,
      .max_message = attributes.max_msg_sz,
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

int hw_local_end_of(hw_port *port, int gid_index, hw_local_end *local) {
  struct ibv_port_attr attributes;
  union ibv_gid gid;
  // A path has 8 bits for it.
  if (gid_index > UINT8_MAX) return -ERANGE;
  int result = query_port(port, &attributes);
  if (result != 0) return result;
  if (hw_ibv.query_gid(port->context, port->number, gid_index, &gid) != 0) return -EADDRNOTAVAIL;
  *local = (hw_local_end){
      .endpoint = {.lid = attributes.lid, .mtu = (uint8_t)attributes.active_mtu, .reads = port->reads},
      .ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
      .needs_gid = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
      .port = port->number,
      .gid_index = (uint8_t)gid_index,
  };
  memcpy(local->endpoint.gid, gid.raw, sizeof gid.raw);
  return 0;
}

int hw_port_event_fd(const hw_port *port) { return port->context->async_fd; }

// A queue pair's own failures are left to its completions.
static int meaning_of(const hw_port *port, const struct ibv_async_event *event) {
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
      return event->element.cq == port->cq ? HW_DEVICE_FAILED : 0;
    default:
      return 0;
  }
}

int hw_port_take_events(hw_port *port) {
  int events = 0;
  struct ibv_async_event event;
  while (hw_ibv.get_async_event(port->context, &event) == 0) {
    events |= meaning_of(port, &event);
    hw_ibv.ack_async_event(&event);
  }
  return errno == EAGAIN || errno == EINTR ? events : events | HW_DEVICE_FAILED;
}
#endif
