#include "tcp/tcp.h"

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {

static const Module tcp("tcp", [](Napi::Env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "keepAlive",
                [](Info info) { return hw_tcp_keep_alive(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "tune", [](Info info) { return hw_tcp_tune(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "reset", [](Info info) { return hw_tcp_reset(IntAt(info, 0)); });
  ExportNumeric(exports, "health", [](Info info) {
    auto state = info[1].As<Napi::Uint32Array>();
    if (state.ByteLength() < sizeof(hw_health_state))
      throw Napi::RangeError::New(info.Env(), "no room for the state");
    return hw_tcp_health(IntAt(info, 0), reinterpret_cast<hw_health_state *>(state.Data()), IntAt(info, 2));
  });
});

}  // namespace hawser
