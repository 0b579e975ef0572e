#include "reduce/reduce.h"

#include "binding/binding.h"

namespace {

static_assert(int{napi_int8_array} == REDUCE_INT8 && int{napi_uint8_clamped_array} == REDUCE_UINT8_CLAMPED &&
              int{napi_float64_array} == REDUCE_FLOAT64 && int{napi_biguint64_array} == REDUCE_UINT64);

struct Operand {
  napi_typedarray_type type = napi_int8_array;
  size_t count = 0;
  void *data = nullptr;

  explicit Operand(Napi::Value array) {
    if (napi_get_typedarray_info(array.Env(), array, &type, &count, &data, nullptr, nullptr) != napi_ok) {
      throw Napi::TypeError::New(array.Env(), "expected a typed array");
    }
  }

  bool Matches(const Operand &other) const { return type == other.type && count == other.count; }
};

Napi::Value Combine(const Napi::CallbackInfo &info) {
  const Operand out(info[1]);
  const Operand left(info[2]);
  const Operand right(info[3]);
  const reduce_kernel kernel = reduce_kernel_for(out.type, info[0].As<Napi::Number>().Uint32Value());
  const bool valid = kernel != nullptr && out.Matches(left) && out.Matches(right);
  if (valid) kernel(out.data, left.data, right.data, out.count);
  return Napi::Boolean::New(info.Env(), valid);
}

const hawser::Module module("reduce", [](Napi::Env env, Napi::Object exports) {
  exports.Set("combine", Napi::Function::New<Combine>(env));
});

}  // namespace
