#include "tcp/tcp.h"

#include "binding/arguments.h"
#include "binding/binding.h"
#include "tcp/lend.h"

namespace hawser {

static const Module tcp("tcp", [](Napi::Env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "keepAlive",
                [](Info info) { return hw_tcp_keep_alive(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "tune", [](Info info) { return hw_tcp_tune(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "reset", [](Info info) { return hw_tcp_reset(IntAt(info, 0)); });
  ExportNumeric(exports, "health", [](Info info) {
    return hw_tcp_health(IntAt(info, 0), StructAt<hw_health_state>(info, 1), IntAt(info, 2));
  });
  ExportNumeric(exports, "openPipe", [](Info info) { return hw_pipe_open(StructAt<hw_pipe>(info, 0)); });
  ExportNumeric(exports, "lend", [](Info info) {
    Span head = SpanAt(info, 2), body = SpanAt(info, 5);
    return hw_lend(StructAt<hw_pipe>(info, 0), IntAt(info, 1), head.bytes, head.length, body.bytes,
                   body.length);
  });
});

}  // namespace hawser
