// btl/verbs/native.ts declares these. Its callers use no handle after closing it, or after closing its port.
#include "verbs/verbs.h"

#include <net/if.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {
namespace {

#ifdef HAWSER_HAVE_VERBS
using Call = const Napi::CallbackInfo &;

// Closes a port that is still open when its Worker is terminated.
using PortOwner = std::unique_ptr<hw_port, decltype(&hw_port_close)>;

template <typename T>
T *HandleAt(Call info, size_t index) {
  return Napi::External<T>(info.Env(), info[index]).Data();
}

size_t SizeAt(Call info, size_t index) {
  return static_cast<size_t>(info[index].As<Napi::Number>().Int64Value());
}

hw_port *PortOf(Call info) { return HandleAt<PortOwner>(info, 0)->get(); }

hw_queue_pair *PairOf(Call info) { return HandleAt<hw_queue_pair>(info, 0); }

template <typename T>
Napi::Value HandleOrErrno(Napi::Env env, T *handle) {
  if (handle == nullptr) return Napi::Number::New(env, -errno);
  return Napi::External<T>::New(env, handle);
}

uint8_t *BytesAt(Call info, size_t index, size_t least) {
  Napi::TypedArray array = info[index].As<Napi::TypedArray>();
  if (array.ByteLength() < least) throw Napi::RangeError::New(info.Env(), "the array is too short");
  return static_cast<uint8_t *>(array.ArrayBuffer().Data()) + array.ByteOffset();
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
  object["windows"] = state.windows;
  object["lid"] = state.lid;
  object["mtu"] = state.mtu;
  object["width"] = state.width;
  object["speed"] = state.speed;
  object["maxReceives"] = state.max_receives;
  object["maxMessage"] = state.max_message;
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

int Activate(Call info) {
  hw_port_memory memory{};
  memory.pool = BytesAt(info, 1, 0);
  memory.pool_bytes = info[1].As<Napi::TypedArray>().ByteLength();
  memory.buffer_bytes = IntAt(info, 2);
  memory.receive_count = IntAt(info, 3);
  memory.completions = StructAt<hw_completion>(info, 4, HW_COMPLETION_BATCH);
  memory.send = StructAt<hw_send>(info, 5);
  return hw_port_activate(PortOf(info), &memory);
}

Napi::Value OpenPair(Call info) {
  return HandleOrErrno(info.Env(), hw_queue_pair_open(PortOf(info), IntAt(info, 1), IntAt(info, 2)));
}

Napi::Value DescribePair(Call info) {
  auto endpoint = Napi::Buffer<uint8_t>::New(info.Env(), HW_ENDPOINT_BYTES);
  hw_queue_pair_endpoint(PairOf(info), endpoint.Data());
  Napi::Object object = Napi::Object::New(info.Env());
  object["number"] = hw_queue_pair_number(PairOf(info));
  object["inlineBytes"] = hw_queue_pair_inline_bytes(PairOf(info));
  object["endpoint"] = endpoint;
  return object;
}

int Connect(Call info) {
  auto endpoint = info[1].As<Napi::Uint8Array>();
  return hw_queue_pair_connect(PairOf(info), endpoint.Data(), endpoint.ByteLength());
}

Napi::Value Register(Call info) {
  Span span = SpanAt(info, 1);
  return HandleOrErrno(info.Env(), hw_memory_register(PortOf(info), span.bytes, span.length, IntAt(info, 4)));
}

void WriteKey(Call info) {
  hw_key key = hw_memory_key(HandleAt<hw_memory>(info, 0));
  hw_key_encode(&key, BytesAt(info, 1, HW_KEY_BYTES));
}

Napi::Value OpenWindow(Call info) {
  uint8_t *encoded = BytesAt(info, 4, HW_KEY_BYTES);
  hw_key key;
  hw_window *window =
      hw_window_open(HandleAt<hw_memory>(info, 0), SizeAt(info, 1), SizeAt(info, 2), IntAt(info, 3), &key);
  if (window != nullptr) hw_key_encode(&key, encoded);
  return HandleOrErrno(info.Env(), window);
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
  return hw_queue_pair_transfer(PairOf(info), IntAt(info, 1), info[2].As<Napi::Boolean>(),
                                HandleAt<hw_memory>(info, 3), SizeAt(info, 4), &remote);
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

  add("openPort", OpenPort);
  add("closePort", [](Call info) { HandleAt<PortOwner>(info, 0)->reset(); });
  add("queryPort", QueryPort);
  add("listGids", ListGids);
  ExportNumeric(exports, "eventFd", [](Call info) { return hw_port_event_fd(PortOf(info)); });
  ExportNumeric(exports, "takeEvents", [](Call info) { return hw_port_take_events(PortOf(info)); });
  ExportNumeric(exports, "activate", Activate);
  ExportNumeric(exports, "poll", [](Call info) { return hw_port_poll(PortOf(info)); });
  add("recycle", [](Call info) { hw_port_recycle(PortOf(info)); });
  ExportNumeric(exports, "arm", [](Call info) { return hw_port_arm(PortOf(info)); });
  add("takeWakeUp", [](Call info) { hw_port_take_wake_up(PortOf(info)); });

  add("openPair", OpenPair);
  add("closePair", [](Call info) { hw_queue_pair_close(PairOf(info)); });
  add("describePair", DescribePair);
  ExportNumeric(exports, "connect", Connect);
  ExportNumeric(exports, "connected", [](Call info) { return hw_queue_pair_connected(PairOf(info)); });
  ExportNumeric(exports, "send", [](Call info) { return hw_queue_pair_send(PairOf(info)); });
  ExportNumeric(exports, "transfer", Transfer);

  add("register", Register);
  ExportNumeric(exports, "deregister",
                [](Call info) { return hw_memory_deregister(HandleAt<hw_memory>(info, 0)); });
  add("writeKey", WriteKey);
  ExportNumeric(exports, "openBinder",
                [](Call info) { return hw_port_open_binder(PortOf(info), IntAt(info, 1)); });
  add("openWindow", OpenWindow);
  ExportNumeric(exports, "closeWindow",
                [](Call info) { return hw_window_close(HandleAt<hw_window>(info, 0)); });
  ExportNumeric(exports, "keyCovers", KeyCovers);
}
#else
void Export(Napi::Env, Napi::Object) {}
#endif

const Module verbs("verbs", Export);

}  // namespace
}  // namespace hawser
