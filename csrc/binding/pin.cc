// Holding a buffer's backing store keeps its bytes in place through a transfer, a grow and a collection.
#include <memory>
#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "binding/buffers.h"

namespace hawser {
namespace {

// References to backing stores, which JavaScript knows by number.
template <typename Reference>
class Slots {
 public:
  size_t Add(Reference reference) {
    if (vacant_.empty()) {
      vacant_.push_back(references_.size());
      references_.emplace_back();
    }
    const size_t slot = vacant_.back();
    vacant_.pop_back();
    references_[slot] = std::move(reference);
    return slot;
  }

  Reference &At(const Napi::CallbackInfo &info) {
    const auto slot = static_cast<size_t>(IntAt(info, 0));
    if (slot >= references_.size()) throw Napi::RangeError::New(info.Env(), "no such slot");
    return references_[slot];
  }

  int Remove(const Napi::CallbackInfo &info) {
    At(info).reset();
    vacant_.push_back(IntAt(info, 0));
    return 0;
  }

 private:
  std::vector<Reference> references_;
  std::vector<size_t> vacant_;
};

struct Pins {
  Slots<std::shared_ptr<v8::BackingStore>> held;
  Slots<std::weak_ptr<v8::BackingStore>> watched;
};

const Module pin("pin", [](Napi::Env env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  auto *pins = new Pins;
  env.AddCleanupHook([pins] { delete pins; });

  ExportNumeric(exports, "hold",
                [pins](Info info) { return pins->held.Add(Unwrap(info[0])->GetBackingStore()); });
  ExportNumeric(exports, "release", [pins](Info info) { return pins->held.Remove(info); });
  // It takes a view, whose buffer may be shared.
  ExportNumeric(exports, "watch",
                [pins](Info info) { return pins->watched.Add(BufferOfView(info[0])->GetBackingStore()); });
  ExportNumeric(exports, "isFreed", [pins](Info info) { return pins->watched.At(info).expired(); });
  ExportNumeric(exports, "unwatch", [pins](Info info) { return pins->watched.Remove(info); });
  exports.Set("isDetachable", Napi::Function::New(env, [](Info info) {
                return Napi::Boolean::New(info.Env(), Unwrap(info[0])->IsDetachable());
              }));
});

}  // namespace
}  // namespace hawser
