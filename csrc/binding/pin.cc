// Holding a buffer's backing store keeps its bytes in place through a transfer, a grow and a collection.
#include <memory>
#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "binding/buffers.h"

namespace hawser {
namespace {

struct Pins {
  std::vector<std::shared_ptr<v8::BackingStore>> stores;
  std::vector<size_t> vacant;
};

const Module pin("pin", [](Napi::Env env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo &;
  auto *pins = new Pins;
  env.AddCleanupHook([pins] { delete pins; });

  ExportNumeric(exports, "hold", [pins](Info info) {
    auto store = Unwrap(info[0])->GetBackingStore();
    if (pins->vacant.empty()) {
      pins->vacant.push_back(pins->stores.size());
      pins->stores.emplace_back();
    }
    const size_t slot = pins->vacant.back();
    pins->vacant.pop_back();
    pins->stores[slot] = std::move(store);
    return slot;
  });
  ExportNumeric(exports, "release", [pins](Info info) {
    const auto slot = static_cast<size_t>(IntAt(info, 0));
    if (slot >= pins->stores.size()) throw Napi::RangeError::New(info.Env(), "no such pin");
    pins->stores[slot].reset();
    pins->vacant.push_back(slot);
    return 0;
  });
  exports.Set("isDetachable", Napi::Function::New(env, [](Info info) {
                return Napi::Boolean::New(info.Env(), Unwrap(info[0])->IsDetachable());
              }));
});

}  // namespace
}  // namespace hawser
