#include "core/crc.h"

#include <algorithm>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {

// A few bytes are sooner copied here than passed as an array.
struct Staged {
  uint32_t sum;
  uint32_t length;
  uint8_t bytes[128];
};

static napi_value SumStaged(napi_env env, napi_callback_info info) {
  auto *staged = DataOf<Staged>(env, info);
  staged->sum = hw_crc32c(staged->sum, staged->bytes, std::min<size_t>(staged->length, sizeof staged->bytes));
  return nullptr;
}

static const Module crc("crc", [](Napi::Env env, Napi::Object exports) {
  auto staged = Napi::ArrayBuffer::New(env, sizeof(Staged));
  Napi::Persistent(staged).SuppressDestruct();
  exports.Set("staged", staged);
  ExportWithData(exports, "sumStaged", SumStaged, staged.Data());
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "best", [](Info) { return hw_crc_best(); });
  ExportNumeric(exports, "crc32c", [](Info info) {
    Span span = SpanAt(info, 1);
    return static_cast<int32_t>(hw_crc32c(IntAt(info, 0), span.bytes, span.length));
  });
});

}  // namespace hawser
