#include "core/sockets.h"

#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>
#include <unordered_set>
#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {

static thread_local std::unordered_set<int> owned;

static int Own(int fd) {
  if (fd >= 0) owned.insert(fd);
  return fd;
}

int Disown(int fd) {
  owned.erase(fd);
  return fd;
}

void CloseSocketsAtEnd(Napi::Env env) {
  // The main thread's close with the process, which is how a launcher learns of its end.
  if (syscall(SYS_gettid) == getpid()) return;
  env.AddCleanupHook([] {
    for (int fd : owned) hw_close(fd);
    owned.clear();
  });
}

struct HostAddress {
  std::string label, cidr;
  bool carrier;
};

static Napi::Value ListAddresses(const Napi::CallbackInfo &info) {
  Napi::Env env = info.Env();
  // Collected first, since a Node-API error must not be thrown through C.
  std::vector<HostAddress> found;
  auto collect = [](void *list, const char *label, const char *address, int prefix_length, bool carrier) {
    std::string cidr = std::string(address) + "/" + std::to_string(prefix_length);
    static_cast<std::vector<HostAddress> *>(list)->push_back({label, cidr, carrier});
  };
  int result = hw_visit_addresses(collect, &found);
  if (result < 0) return Napi::Number::New(env, result);
  Napi::Array list = Napi::Array::New(env);
  for (const HostAddress &address : found) {
    Napi::Object entry = Napi::Object::New(env);
    entry.Set("label", address.label);
    entry.Set("cidr", address.cidr);
    entry.Set("carrier", address.carrier);
    list.Set(list.Length(), entry);
  }
  return list;
}

static Napi::Value NameOf(const Napi::CallbackInfo &info) {
  char address[INET6_ADDRSTRLEN] = {0};
  Napi::Object name = Napi::Object::New(info.Env());
  name.Set("port", hw_socket_name(IntAt(info, 0), info[1].ToBoolean(), address, sizeof address));
  name.Set("address", address);
  return name;
}

static const Module sockets("sockets", [](Napi::Env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "read", [](Info info) {
    Span span = SpanAt(info, 1);
    return hw_read(IntAt(info, 0), span.bytes, span.length);
  });
  ExportNumeric(exports, "write", [](Info info) {
    Span span = SpanAt(info, 1);
    return hw_write(IntAt(info, 0), span.bytes, span.length);
  });
  ExportNumeric(exports, "writePair", [](Info info) {
    Span head = SpanAt(info, 1), body = SpanAt(info, 4);
    return hw_write_pair(IntAt(info, 0), head.bytes, head.length, body.bytes, body.length);
  });
  ExportNumeric(exports, "close", [](Info info) { return hw_close(Disown(IntAt(info, 0))); });
  ExportNumeric(exports, "listenTcp",
                [](Info info) { return Own(hw_listen_tcp(StringAt(info, 0).c_str(), IntAt(info, 1))); });
  ExportNumeric(exports, "connectTcp", [](Info info) {
    return Own(hw_connect_tcp(StringAt(info, 0).c_str(), IntAt(info, 1), StringAt(info, 2).c_str(),
                              StringAt(info, 3).c_str()));
  });
  ExportNumeric(exports, "listenUnix",
                [](Info info) { return Own(hw_listen_unix(StringAt(info, 0).c_str())); });
  ExportNumeric(exports, "connectUnix",
                [](Info info) { return Own(hw_connect_unix(StringAt(info, 0).c_str())); });
  ExportNumeric(exports, "accept", [](Info info) { return Own(hw_accept(IntAt(info, 0))); });
  ExportNumeric(exports, "localPort", [](Info info) { return hw_local_port(IntAt(info, 0)); });
  ExportNumeric(exports, "socketError", [](Info info) { return hw_socket_error(IntAt(info, 0)); });
  ExportNumeric(exports, "waitFor",
                [](Info info) { return hw_wait_for(IntAt(info, 0), IntAt(info, 1), IntAt(info, 2)); });
  exports.Set("nameOf", Napi::Function::New(exports.Env(), NameOf, "nameOf"));
  exports.Set("listAddresses", Napi::Function::New(exports.Env(), ListAddresses, "listAddresses"));
});

}  // namespace hawser
