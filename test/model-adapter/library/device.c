// Devices, their contexts, and what they say of themselves.
#include <endian.h>
#include <stdio.h>

#include "model.h"

#undef ibv_query_port

#define GUID_BASE 0x0200000000000001U
#define PHYSICALLY_POLLING 2
#define PHYSICALLY_UP 5

static device devices[MOST_PORTS];
static int device_count;

static void find_devices(void) {
  const char *sysfs = getenv("SYSFS_PATH");
  for (uint32_t i = 0; sysfs != NULL && i < fabric->port_count; i++) {
    const shared_port *port = &fabric->ports[i];
    if (strcmp(port->sysfs, sysfs) != 0) continue;
    if (port->number == 1) {
      struct ibv_device *verbs = &devices[device_count].verbs;
      verbs->node_type = IBV_NODE_CA;
      verbs->transport_type = IBV_TRANSPORT_IB;
      memcpy(verbs->name, port->device, sizeof verbs->name);
      snprintf(verbs->dev_name, sizeof verbs->dev_name, "uverbs%d", device_count);
      snprintf(verbs->dev_path, sizeof verbs->dev_path, "%s/class/infiniband_verbs/uverbs%d", port->sysfs,
               device_count);
      snprintf(verbs->ibdev_path, sizeof verbs->ibdev_path, "%s/class/infiniband/%s", port->sysfs,
               port->device);
      devices[device_count++].first_port = i;
    }
    if (++devices[device_count - 1].port_count > MOST_DEVICE_PORTS)
      fatal("%s has too many ports", port->device);
  }
}

struct ibv_device **ibv_get_device_list(int *count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!join_fabric()) return refuse(ENOSYS);
  process_tally->calls.get_device_list++;
  pthread_once(&once, find_devices);
  struct ibv_device **list = allocate((size_t)(device_count + 1) * sizeof(void *));
  for (int i = 0; i < device_count; i++) list[i] = &devices[i].verbs;
  if (count != NULL) *count = device_count;
  return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }

const char *ibv_get_device_name(struct ibv_device *verbs) { return verbs->name; }

__be64 ibv_get_device_guid(struct ibv_device *verbs) {
  return htobe64(GUID_BASE + ((device *)verbs)->first_port);
}

int ibv_fork_init(void) { return 0; }

enum ibv_fork_status ibv_is_fork_initialized(void) { return IBV_FORK_UNNEEDED; }

int ibv_query_device(struct ibv_context *verbs, struct ibv_device_attr *attributes) {
  ENTER(verbs, query_device);
  const shared_port *settings = owner->settings;
  *attributes = (struct ibv_device_attr){
      .fw_ver = "model",
      .node_guid = ibv_get_device_guid(verbs->device),
      .sys_image_guid = ibv_get_device_guid(verbs->device),
      .max_mr_size = UINT64_MAX,
      .page_size_cap = ~(uint64_t)(settings->page_bytes - 1),
      .vendor_id = (uint32_t)settings->vendor,
      .max_qp = MOST_QUEUE_PAIRS,
      .max_qp_wr = (int)settings->max_queue_depth,
      .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_PORT_ACTIVE_EVENT |
                          (settings->windows_flag ? IBV_DEVICE_MEM_WINDOW : 0),
      .max_sge = MOST_RECEIVE_SGES,
      .max_sge_rd = MOST_SEND_SGES,
      .max_cq = MOST_QUEUE_PAIRS,
      .max_cqe = (int)settings->max_cqe,
      .max_mr = MOST_KEYS - 1,
      .max_pd = MOST_QUEUE_PAIRS,
      .max_qp_rd_atom = (int)settings->max_reads,
      .max_res_rd_atom = (int)settings->max_reads * MOST_QUEUE_PAIRS,
      .max_qp_init_rd_atom = (int)settings->max_reads,
      .atomic_cap = settings->atomic_ops ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
      .max_mw = settings->windows_flag ? MOST_KEYS - 1 : 0,
      .max_srq = settings->srq ? MOST_QUEUE_PAIRS : 0,
      .max_srq_wr = settings->srq ? (int)settings->max_queue_depth : 0,
      .max_srq_sge = settings->srq ? MOST_RECEIVE_SGES : 0,
      .max_pkeys = MOST_PKEYS,
      .phys_port_cnt = (uint8_t)owner->device->port_count,
  };
  return 0;
}

static const shared_port *port_of(const context *owner, uint32_t number, const char *call) {
  if (number >= 1 && number <= owner->device->port_count) return &owner->settings[number - 1];
  return refuse(misuse(EINVAL, "%s: %s has no port %u", call, owner->settings->device, number));
}

// Headers since rdma-core 49 end the struct with this, and the library may be built with older ones.
#define SPEED_EX_OFFSET 52
#define SPEED_NDR 128

static int query_port(struct ibv_context *verbs, uint8_t number, struct ibv_port_attr *attributes,
                      size_t size) {
  ENTER(verbs, query_port);
  const shared_port *port = port_of(owner, number, "ibv_query_port");
  if (port == NULL) return EINVAL;
  struct ibv_port_attr all = {
      .state = port->up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = (enum ibv_mtu)(__builtin_ctzl((unsigned long)port->mtu) - 7),
      .gid_tbl_len = MOST_GIDS,
      .max_msg_sz = (uint32_t)port->max_message,
      .pkey_tbl_len = pkey_count(port),
      .lid = (uint16_t)port->lid,
      .sm_lid = !port->ethernet,
      .active_width = (uint8_t)port->width,
      .active_speed = (uint8_t)earlier(port->speed, SPEED_NDR),
      .phys_state = port->up ? PHYSICALLY_UP : PHYSICALLY_POLLING,
      .link_layer = port->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
      .flags = port->ethernet || port->grh_required ? IBV_QPF_GRH_REQUIRED : 0,
  };
  memset(attributes, 0, size);
  memcpy(attributes, &all, size < sizeof all ? size : sizeof all);
  uint32_t speed = (uint32_t)port->speed;
  if (size >= SPEED_EX_OFFSET + sizeof speed)
    memcpy((char *)attributes + SPEED_EX_OFFSET, &speed, sizeof speed);
  return 0;
}

int ibv_query_port(struct ibv_context *verbs, uint8_t number, struct _compat_ibv_port_attr *attributes) {
  return query_port(verbs, number, (void *)attributes, offsetof(struct ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(struct ibv_context *verbs, uint8_t number, int index, union ibv_gid *gid) {
  ENTER(verbs, query_gid);
  const shared_port *port = port_of(owner, number, "ibv_query_gid");
  if (port == NULL) return -1;
  if (index < 0 || index >= MOST_GIDS) return misuse(-1, "ibv_query_gid: the table has no index %d", index);
  *gid = port->gids[index].gid;
  return 0;
}

int _ibv_query_gid_ex(struct ibv_context *verbs, uint32_t number, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t size) {
  ENTER(verbs, query_gid);
  const shared_port *port = port_of(owner, number, "ibv_query_gid_ex");
  if (port == NULL || flags != 0 || size != sizeof *entry || index >= MOST_GIDS) return EINVAL;
  *entry = port->gids[index];
  return has_gid(port, index) ? 0 : ENODATA;
}

ssize_t _ibv_query_gid_table(struct ibv_context *verbs, struct ibv_gid_entry *entries, size_t most,
                             uint32_t flags, size_t size) {
  ENTER(verbs, query_gid_table);
  if (flags != 0 || size != sizeof *entries) return misuse(-EINVAL, "ibv_query_gid_table: bad flags or size");
  size_t count = 0;
  for (uint32_t port = 0; port < owner->device->port_count; port++) {
    for (uint32_t i = 0; i < MOST_GIDS; i++) {
      if (!has_gid(&owner->settings[port], i)) continue;
      if (count == most) return -EINVAL;
      entries[count++] = owner->settings[port].gids[i];
    }
  }
  return (ssize_t)count;
}

int ibv_query_pkey(struct ibv_context *verbs, uint8_t number, int index, __be16 *pkey) {
  ENTER(verbs, query_pkey);
  const shared_port *port = port_of(owner, number, "ibv_query_pkey");
  if (port == NULL) return -1;
  if (index < 0 || index >= pkey_count(port))
    return misuse(-1, "ibv_query_pkey: the table has no index %d", index);
  *pkey = htobe16(port->pkeys[index]);
  return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *verbs) {
  context *owner = allocate(sizeof *owner);
  if (!open_events(&owner->events)) {
    free(owner);
    return NULL;
  }
  owner->device = (device *)verbs;
  owner->settings = &fabric->ports[owner->device->first_port];
  owner->shared = allocate_shared(sizeof *owner->shared);
  owner->tally = new_tally(owner->device->first_port);
  owner->tally->calls.open_device = 1;
  owner->verbs.query_port = query_port;
  owner->verbs.sz = sizeof owner->verbs;
  owner->verbs.context = (struct ibv_context){
      .device = verbs,
      .ops = {.alloc_mw = alloc_mw,
              .bind_mw = bind_mw,
              .dealloc_mw = dealloc_mw,
              .poll_cq = poll_cq,
              .req_notify_cq = req_notify_cq,
              .post_srq_recv = post_srq_recv,
              .post_send = post_send,
              .post_recv = post_recv},
      .cmd_fd = -1,
      .async_fd = owner->events.fd,
      .num_comp_vectors = 1,
      .abi_compat = __VERBS_ABI_IS_EXTENDED,
  };
  for (uint32_t i = 0; i < owner->device->port_count; i++) {
    owner->flips_seen[i] = owner->settings[i].flips;
    owner->up_seen[i] = owner->settings[i].up;
  }
  engine_add(owner);
  return &owner->verbs.context;
}

int ibv_close_device(struct ibv_context *verbs) {
  context *owner = context_of(verbs);
  owner->tally->calls.close_device++;
  if (owner->children > 0) {
    errno =
        misuse(EBUSY, "ibv_close_device: %d domains, channels or completion queues remain", owner->children);
    return -1;
  }
  engine_remove(owner);
  close_events(&owner->events);
  free_shared(owner->shared, sizeof *owner->shared);
  free(owner->free_keys);
  free(owner);
  return 0;
}
