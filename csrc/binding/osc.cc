// An access takes a few dozen nanoseconds, so its arguments come through an array that JavaScript shares.
#include "osc/osc.h"

#include <v8-isolate.h>

#include <atomic>
#include <memory>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "binding/buffers.h"
#include "sm/sm.h"

namespace hawser {
namespace {

// As `Argument` in lib/osc/native.ts.
struct Arguments {
  double target, source, bytes, part, offset, op;
};

uint8_t *Address(double number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<uint8_t *>(static_cast<int64_t>(number));
}

size_t Size(double number) { return static_cast<size_t>(static_cast<int64_t>(number)); }

const osc_part *PartOf(const Arguments &given) { return reinterpret_cast<osc_part *>(Address(given.part)); }

unsigned OpOf(const Arguments &given) { return static_cast<unsigned>(Size(given.op)); }

napi_value Copy(napi_env env, napi_callback_info info) {
  const Arguments &given = *DataOf<Arguments>(env, info);
  std::memmove(Address(given.target), Address(given.source), Size(given.bytes));
  return nullptr;
}

napi_value Accumulate(napi_env env, napi_callback_info info) {
  const Arguments &given = *DataOf<Arguments>(env, info);
  osc_accumulate(PartOf(given), Size(given.offset), OpOf(given), Address(given.source), Size(given.bytes));
  return nullptr;
}

napi_value AccumulateAll(napi_env env, napi_callback_info info) {
  const Arguments &given = *DataOf<Arguments>(env, info);
  osc_accumulate_all(PartOf(given), Address(given.source), Size(given.bytes));
  return nullptr;
}

napi_value Fetch(napi_env env, napi_callback_info info) {
  const Arguments &given = *DataOf<Arguments>(env, info);
  osc_fetch(PartOf(given), Size(given.offset), OpOf(given), Address(given.source), Address(given.target));
  return nullptr;
}

napi_value Fence(napi_env, napi_callback_info) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return nullptr;
}

Napi::Value BufferOn(Napi::Env env, void *bytes, size_t length, v8::BackingStore::DeleterCallback release,
                     void *context) {
  auto store = v8::ArrayBuffer::NewBackingStore(bytes, length, release, context);
  return Wrap(env, v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), std::move(store)));
}

size_t SizeAt(const Napi::CallbackInfo &info, size_t index) {
  return Size(info[index].As<Napi::Number>().DoubleValue());
}

// V8's own buffer, for the reasons in alloc.cc.
Napi::Value Map(const Napi::CallbackInfo &info) {
  void *base = nullptr;
  const int error = sm_segment_map(IntAt(info, 0), SizeAt(info, 1), &base);
  if (error < 0) return Napi::Number::New(info.Env(), error);
  auto release = [](void *data, size_t size, void *) { sm_segment_unmap(data, size); };
  return BufferOn(info.Env(), base, SizeAt(info, 1), release, nullptr);
}

Napi::Value Within(const Napi::CallbackInfo &info) {
  using Store = std::shared_ptr<v8::BackingStore>;
  Store whole = Unwrap(info[0])->GetBackingStore();
  const size_t offset = SizeAt(info, 1), length = SizeAt(info, 2);
  if (length == 0 || offset > whole->ByteLength() || length > whole->ByteLength() - offset)
    throw Napi::RangeError::New(info.Env(), "the range is empty, or lies outside its buffer");
  auto release = [](void *, size_t, void *held) { delete static_cast<Store *>(held); };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): V8 calls `release`.
  return BufferOn(info.Env(), static_cast<uint8_t *>(whole->Data()) + offset, length, release,
                  new Store(whole));
}

const Module module("osc", [](Napi::Env env, Napi::Object exports) {
  auto arguments = Napi::Float64Array::New(env, sizeof(Arguments) / sizeof(double));
  Napi::Persistent(arguments).SuppressDestruct();
  exports.Set("arguments", arguments);
  ExportWithData(exports, "copy", Copy, arguments.Data());
  ExportWithData(exports, "accumulate", Accumulate, arguments.Data());
  ExportWithData(exports, "accumulateAll", AccumulateAll, arguments.Data());
  ExportWithData(exports, "fetch", Fetch, arguments.Data());
  ExportWithData(exports, "fence", Fence, nullptr);
  ExportNumeric(exports, "create",
                [](const Napi::CallbackInfo &info) { return sm_segment_create(SizeAt(info, 0)); });
  exports.Set("map", Napi::Function::New<Map>(env));
  exports.Set("within", Napi::Function::New<Within>(env));
});

}  // namespace
}  // namespace hawser
