#include "reduce/reduce.h"

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {
namespace {

void Combine(const Napi::CallbackInfo &info) {
  const reduce_kernel kernel = reduce_kernel_for(IntAt(info, 0), IntAt(info, 1));
  if (kernel == nullptr) throw Napi::RangeError::New(info.Env(), "no such reduction");
  kernel(PointerAt<void>(info, 2), PointerAt<void>(info, 3), PointerAt<void>(info, 4),
         info[5].As<Napi::Number>().Int64Value());
}

const Module module("reduce", [](Napi::Env env, Napi::Object exports) {
  exports.Set("combine", Napi::Function::New<Combine>(env));
});

}  // namespace
}  // namespace hawser
