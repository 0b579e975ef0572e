#include "tcp/tcp.h"

#include <utility>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "tcp/flusher.h"

namespace hawser {

// One for each JavaScript thread, which ends it before freeing the memory that it reads.
struct Flusher {
  hw_flusher *running = nullptr;

  int Stop() {
    if (running != nullptr) hw_flusher_close(std::exchange(running, nullptr));
    return 0;
  }
};

static const Module flusher("flusher", [](Napi::Env env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  auto *flusher = new Flusher;
  env.AddCleanupHook([flusher] {
    flusher->Stop();
    delete flusher;
  });

  exports.Set("offerBytes", sizeof(hw_offer));
  ExportNumeric(exports, "offer", [flusher](Info info) {
    auto *offer = StructAt<hw_offer>(info, 0);
    Span rest = SpanAt(info, 2);
    int32_t start = IntAt(info, 3);
    int result = flusher->running == nullptr ? hw_flusher_open(&flusher->running) : 0;
    if (result < 0) return result;
    hw_flusher_offer(flusher->running, offer, IntAt(info, 1), rest.bytes - start,
                     start + static_cast<int32_t>(rest.length), start, IntAt(info, 5));
    return 0;
  });
  ExportNumeric(exports, "reclaim", [flusher](Info info) {
    if (flusher->running == nullptr) throw Napi::Error::New(info.Env(), "nothing is on offer");
    return hw_flusher_reclaim(flusher->running, StructAt<hw_offer>(info, 0));
  });
  ExportNumeric(exports, "stop", [flusher](Info) { return flusher->Stop(); });
});

static const Module tcp("tcp", [](Napi::Env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  ExportNumeric(exports, "keepAlive",
                [](Info info) { return hw_tcp_keep_alive(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "tune", [](Info info) { return hw_tcp_tune(IntAt(info, 0), info[1].ToBoolean()); });
  ExportNumeric(exports, "reset", [](Info info) { return hw_tcp_reset(Disown(IntAt(info, 0))); });
  ExportNumeric(exports, "health", [](Info info) {
    return hw_tcp_health(IntAt(info, 0), StructAt<hw_health_state>(info, 1), IntAt(info, 2));
  });
});

}  // namespace hawser
