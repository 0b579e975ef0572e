#include "core/crc.h"

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {

static const Module crc("crc", [](Napi::Env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "best", [](Info) { return hw_crc_best(); });
  ExportNumeric(exports, "crc32c", [](Info info) {
    Span span = SpanAt(info, 1);
    return static_cast<int32_t>(hw_crc32c(IntAt(info, 0), span.bytes, span.length));
  });
});

}  // namespace hawser
