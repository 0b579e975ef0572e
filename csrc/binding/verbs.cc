// btl/verbs/native.ts declares these. Its callers use no handle after closing it, its domain or its port.
#include "verbs/verbs.h"

#include <net/if.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <utility>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {
namespace {

#ifdef HAWSER_HAVE_VERBS
using Call = const Napi::CallbackInfo &;

// Closes a port that is still open when its Worker is terminated.
using PortOwner = std::unique_ptr<hw_port, decltype(&hw_port_close)>;

PortOwner *OwnerOf(Call info) { return Napi::External<PortOwner>(info.Env(), info[0]).Data(); }

size_t SizeAt(Call info, size_t index) {
  return static_cast<size_t>(info[index].As<Napi::Number>().Int64Value());
}

hw_port *PortOf(Call info) { return OwnerOf(info)->get(); }

hw_domain *DomainOf(Call info) { return PointerAt<hw_domain>(info, 0); }

hw_connection *ConnectionOf(Call info) { return PointerAt<hw_connection>(info, 0); }

// What a poll and a post take and give, since arguments and results would show in every short message.
struct Request {
  double port;
  double connection;
  double memory;
  hw_send send;
  int32_t result;
  int32_t padding;
  hw_access access;
};

template <typename T>
T *At(double address) {
  return reinterpret_cast<T *>(static_cast<int64_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

napi_value Poll(napi_env env, napi_callback_info info) {
  auto *request = DataOf<Request>(env, info);
  request->result = hw_port_poll(At<hw_port>(request->port));
  return nullptr;
}

napi_value Send(napi_env env, napi_callback_info info) {
  auto *request = DataOf<Request>(env, info);
  request->result = hw_connection_send(At<hw_connection>(request->connection), At<hw_memory>(request->memory),
                                       &request->send);
  return nullptr;
}

napi_value PostReceive(napi_env env, napi_callback_info info) {
  auto *request = DataOf<Request>(env, info);
  request->result =
      hw_connection_receive(At<hw_connection>(request->connection), request->send.size,
                            At<hw_memory>(request->memory), request->send.offset, request->send.length);
  return nullptr;
}

napi_value Access(napi_env env, napi_callback_info info) {
  auto *request = DataOf<Request>(env, info);
  request->result = hw_connection_access(At<hw_connection>(request->connection),
                                         At<hw_memory>(request->memory), &request->access);
  return nullptr;
}

double AddressOrErrno(const void *handle) {
  return handle == nullptr ? -errno : static_cast<double>(reinterpret_cast<uintptr_t>(handle));
}

Napi::Value Load(Call info) {
  const char *failure = hw_verbs_load();
  return failure == nullptr ? info.Env().Undefined() : Napi::String::New(info.Env(), failure);
}

Napi::Value StatusText(Call info) {
  return Napi::String::New(info.Env(), hw_verbs_status_text(IntAt(info, 0)));
}

Napi::Value OpenPort(Call info) {
  hw_port *port = hw_port_open(StringAt(info, 0).c_str(), IntAt(info, 1));
  if (port == nullptr) return Napi::Number::New(info.Env(), -errno);
  return Napi::External<PortOwner>::New(info.Env(), new PortOwner(port, hw_port_close),
                                        [](Napi::Env, PortOwner *owner) { delete owner; });
}

Napi::Value QueryPort(Call info) {
  hw_port_state state;
  int result = hw_port_query(PortOf(info), &state);
  if (result < 0) return Napi::Number::New(info.Env(), result);
  Napi::Object object = Napi::Object::New(info.Env());
  object["active"] = state.active;
  object["ethernet"] = state.ethernet;
  object["iwarp"] = state.iwarp;
  object["atomics"] = state.atomics;
  object["looseWindows"] = state.loose_windows;
  object["lid"] = state.lid;
  object["mtu"] = state.mtu;
  object["width"] = state.width;
  object["speed"] = state.speed;
  object["maxReceives"] = state.max_receives;
  object["maxMessage"] = state.max_message;
  object["partitionKeys"] = state.partition_keys;
  return object;
}

Napi::Value ListGids(Call info) {
  hw_gid *gids = nullptr;
  int count = hw_port_gids(PortOf(info), &gids);
  std::unique_ptr<hw_gid, decltype(&free)> owner(gids, free);
  Napi::Array list = Napi::Array::New(info.Env());
  for (int i = 0; i < count; i++) {
    char name[IF_NAMESIZE] = "";
    if_indextoname(gids[i].interface_index, name);
    Napi::Object gid = Napi::Object::New(info.Env());
    gid["bytes"] = Napi::Buffer<uint8_t>::Copy(info.Env(), gids[i].bytes, sizeof gids[i].bytes);
    gid["index"] = gids[i].index;
    gid["port"] = gids[i].port;
    gid["type"] = gids[i].type;
    gid["interfaceName"] = Napi::String::New(info.Env(), name);
    list[i] = gid;
  }
  return list;
}

int ShareReceives(Call info) {
  return hw_domain_share_receives(DomainOf(info), PointerAt<hw_memory>(info, 1),
                                  StructAt<hw_buffers>(info, 2, HW_SIZES));
}

double OpenConnection(Call info) {
  return AddressOrErrno(hw_connection_open(DomainOf(info), StructAt<hw_route>(info, 1), IntAt(info, 2),
                                           StructAt<int32_t>(info, 3, HW_SIZES)));
}

double OpenOneSided(Call info) {
  return AddressOrErrno(hw_connection_open_one_sided(DomainOf(info), StructAt<hw_route>(info, 1),
                                                     IntAt(info, 2), IntAt(info, 3)));
}

Napi::Value DescribeConnection(Call info) {
  const hw_connection *connection = ConnectionOf(info);
  auto endpoint = Napi::Buffer<uint8_t>::New(info.Env(), HW_ENDPOINT_BYTES);
  hw_connection_endpoint(connection, endpoint.Data());
  Napi::Object object = Napi::Object::New(info.Env());
  object["smallNumber"] = hw_connection_number(connection, HW_SMALL);
  object["largeNumber"] = hw_connection_number(connection, HW_LARGE);
  object["inlineBytes"] = hw_connection_inline_bytes(connection);
  object["endpoint"] = endpoint;
  return object;
}

int Connect(Call info) {
  auto endpoint = info[1].As<Napi::Uint8Array>();
  return hw_connection_connect(ConnectionOf(info), endpoint.Data(), endpoint.ByteLength());
}

double Register(Call info) {
  Span span = SpanAt(info, 1);
  return AddressOrErrno(hw_memory_register(DomainOf(info), span.bytes, span.length, IntAt(info, 4)));
}

// It may be longer than any view.
double RegisterBuffer(Call info) {
  auto buffer = info[1].As<Napi::ArrayBuffer>();
  return AddressOrErrno(
      hw_memory_register(DomainOf(info), buffer.Data(), buffer.ByteLength(), IntAt(info, 2)));
}

void WriteKey(Call info) {
  hw_key key = hw_memory_key(PointerAt<hw_memory>(info, 0), SizeAt(info, 1), SizeAt(info, 2));
  hw_key_encode(&key, StructAt<uint8_t>(info, 3, HW_KEY_BYTES));
}

double OpenWindow(Call info) {
  auto *encoded = StructAt<uint8_t>(info, 4, HW_KEY_BYTES);
  hw_key key;
  hw_window *window =
      hw_window_open(PointerAt<hw_memory>(info, 0), SizeAt(info, 1), SizeAt(info, 2), IntAt(info, 3), &key);
  if (window != nullptr) hw_key_encode(&key, encoded);
  return AddressOrErrno(window);
}

// Three arguments: a peer's key, then an offset and a length within it.
bool KeyAt(Call info, size_t index, hw_key *part) {
  auto key = info[index].As<Napi::Uint8Array>();
  return hw_key_decode(key.Data(), key.ByteLength(), SizeAt(info, index + 1), SizeAt(info, index + 2), part);
}

bool KeyCovers(Call info) {
  hw_key part;
  return KeyAt(info, 0, &part);
}

int Transfer(Call info) {
  hw_key remote;
  if (!KeyAt(info, 5, &remote)) return -EINVAL;
  return hw_connection_transfer(ConnectionOf(info), IntAt(info, 1), info[2].As<Napi::Boolean>(),
                                PointerAt<hw_memory>(info, 3), SizeAt(info, 4), &remote);
}

double RaiseLockLimit(Call) {
  uint64_t limit = hw_verbs_raise_lock_limit();
  return limit == UINT64_MAX ? INFINITY : static_cast<double>(limit);
}

void Export(Napi::Env env, Napi::Object exports) {
  auto add = [&](const char *name, auto function) {
    exports.Set(name, Napi::Function::New(env, function, name));
  };
  add("load", Load);
  add("statusText", StatusText);
  ExportNumeric(exports, "forkSafe", [](Call) { return hw_verbs_fork_safe(); });
  ExportNumeric(exports, "raiseLockLimit", RaiseLockLimit);
  ExportNumeric(exports, "pageBytes", [](Call) { return getpagesize(); });

  auto request = Napi::ArrayBuffer::New(env, sizeof(Request));
  Napi::Persistent(request).SuppressDestruct();
  exports.Set("request", request);
  ExportWithData(exports, "poll", Poll, request.Data());
  ExportWithData(exports, "send", Send, request.Data());
  ExportWithData(exports, "postReceive", PostReceive, request.Data());
  ExportWithData(exports, "access", Access, request.Data());

  add("openPort", OpenPort);
  add("closePort", [](Call info) { OwnerOf(info)->reset(); });
  add("queryPort", QueryPort);
  add("listGids", ListGids);
  ExportNumeric(exports, "eventFd", [](Call info) { return hw_port_event_fd(PortOf(info)); });
  ExportNumeric(exports, "takeEvents", [](Call info) { return hw_port_take_events(PortOf(info)); });
  ExportNumeric(exports, "portAddress", [](Call info) { return AddressOrErrno(PortOf(info)); });
  ExportNumeric(exports, "partitionKey",
                [](Call info) { return hw_port_partition_key(PortOf(info), IntAt(info, 1)); });
  ExportNumeric(exports, "hasWindows", [](Call info) { return hw_port_has_windows(PortOf(info)); });
  ExportNumeric(exports, "activate", [](Call info) {
    return hw_port_activate(PortOf(info), StructAt<hw_completion>(info, 1, HW_COMPLETION_BATCH));
  });
  ExportNumeric(exports, "reap", [](Call info) { return hw_port_reap(PortOf(info)); });
  add("recycle", [](Call info) { hw_port_recycle(PortOf(info)); });
  ExportNumeric(exports, "arm", [](Call info) { return hw_port_arm(PortOf(info)); });
  add("takeWakeUp", [](Call info) { hw_port_take_wake_up(PortOf(info)); });

  ExportNumeric(exports, "openDomain", [](Call info) {
    return AddressOrErrno(hw_domain_open(PortOf(info), info[1].As<Napi::Boolean>()));
  });
  add("closeDomain", [](Call info) { hw_domain_close(DomainOf(info)); });
  ExportNumeric(exports, "shareReceives", ShareReceives);

  ExportNumeric(exports, "openConnection", OpenConnection);
  ExportNumeric(exports, "openOneSided", OpenOneSided);
  add("closeConnection", [](Call info) { hw_connection_close(ConnectionOf(info)); });
  add("describeConnection", DescribeConnection);
  ExportNumeric(exports, "connect", Connect);
  ExportNumeric(exports, "connected", [](Call info) { return hw_connection_connected(ConnectionOf(info)); });
  ExportNumeric(exports, "transfer", Transfer);

  ExportNumeric(exports, "register", Register);
  ExportNumeric(exports, "registerBuffer", RegisterBuffer);
  ExportNumeric(exports, "deregister",
                [](Call info) { return hw_memory_deregister(PointerAt<hw_memory>(info, 0)); });
  add("writeKey", WriteKey);
  ExportNumeric(exports, "openBinder",
                [](Call info) { return hw_domain_open_binder(DomainOf(info), StructAt<hw_route>(info, 1)); });
  ExportNumeric(exports, "openWindow", OpenWindow);
  ExportNumeric(exports, "closeWindow",
                [](Call info) { return hw_window_close(PointerAt<hw_window>(info, 0)); });
  ExportNumeric(exports, "keyCovers", KeyCovers);
}
#else
void Export(Napi::Env, Napi::Object) {}
#endif

const Module verbs("verbs", Export);

}  // namespace
}  // namespace hawser
