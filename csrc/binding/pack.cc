#include "pack/pack.h"

#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "pack/transpose.h"

namespace hawser {
namespace {

// Numbers pass through a Float64Array, since Node-API takes longer to read five than C does to pack a halo.
struct Numbers {
  double layout, base, offset, flat_offset, length;
};

size_t Whole(double number) { return static_cast<size_t>(static_cast<int64_t>(number)); }

// NOLINTNEXTLINE(performance-no-int-to-ptr)
uint8_t *Pointer(double address) { return reinterpret_cast<uint8_t *>(Whole(address)); }

template <auto move>
napi_value Move(napi_env env, napi_callback_info info) {
  size_t count = 1, size = 0;
  napi_value array = nullptr;
  void *data = nullptr, *flat = nullptr;
  napi_get_cb_info(env, info, &count, &array, nullptr, &data);
  const auto &numbers = *static_cast<Numbers *>(data);
  const size_t at = Whole(numbers.flat_offset), length = Whole(numbers.length);
  if (napi_get_typedarray_info(env, array, nullptr, &size, &flat, nullptr, nullptr) != napi_ok || at > size ||
      length > size - at) {
    napi_throw_range_error(env, nullptr, "the range lies outside its array");
    return nullptr;
  }
  move(Pointer(numbers.layout), Pointer(numbers.base), Whole(numbers.offset),
       static_cast<uint8_t *>(flat) + at, length);
  return nullptr;
}

int Transpose(const Napi::CallbackInfo &info) {
  const auto numbers = info[2].As<Napi::Float64Array>();
  std::vector<transpose_axis> axes;
  for (size_t at = 0; at + 3 <= numbers.ElementLength(); at += 3)
    axes.push_back({Whole(numbers[at]), Whole(numbers[at + 1]), Whole(numbers[at + 2])});
  transpose(PointerAt<uint8_t>(info, 0), PointerAt<uint8_t>(info, 1), axes.data(), axes.size(),
            static_cast<size_t>(IntAt(info, 3)));
  return 0;
}

const Module pack("pack", [](Napi::Env env, Napi::Object exports) {
  auto array = Napi::Float64Array::New(env, sizeof(Numbers) / sizeof(double));
  auto *numbers = reinterpret_cast<Numbers *>(array.Data());
  Napi::Persistent(array).SuppressDestruct();
  exports.Set("numbers", array);
  ExportWithData(exports, "pack", Move<section_pack>, numbers);
  ExportWithData(exports, "unpack", Move<section_unpack>, numbers);
  ExportNumeric(exports, "transpose", Transpose);
  ExportNumeric(exports, "runAt", [numbers](const Napi::CallbackInfo &) {
    const section_run run = section_run_at(Pointer(numbers->layout), Whole(numbers->offset));
    numbers->length = static_cast<double>(run.length);
    return run.place;
  });
});

}  // namespace
}  // namespace hawser
