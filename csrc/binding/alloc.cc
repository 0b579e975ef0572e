// Uses V8's own buffers, for two things that Node-API's external buffers lack: they can
// be detached, and they are freed only from the event loop, which a program of blocking calls never reaches.
#include <v8-isolate.h>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "binding/buffers.h"
#include "core/pages.h"

namespace hawser {
namespace {

Napi::Value Allocate(const Napi::CallbackInfo &info) {
  auto length = static_cast<size_t>(info[0].As<Napi::Number>().Int64Value());
  void *pages = hw_pages_alloc(length);
  if (pages == nullptr) return info.Env().Undefined();
  auto release = [](void *data, size_t size, void *) { hw_pages_free(data, size); };
  auto store = v8::ArrayBuffer::NewBackingStore(pages, length, release, nullptr);
  return Wrap(info.Env(), v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), std::move(store)));
}

// Detaching then needs the key, which no JavaScript can present.
void ForbidDetaching(const Napi::CallbackInfo &info) {
  Buffer buffer = Unwrap(info[0]);
  buffer->SetDetachKey(buffer);
}

Napi::Value Alias(const Napi::CallbackInfo &info) {
  return Wrap(info.Env(),
              v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), Unwrap(info[0])->GetBackingStore()));
}

const Module alloc("alloc", [](Napi::Env env, Napi::Object exports) {
  exports.Set("allocate", Napi::Function::New(env, Allocate));
  exports.Set("forbidDetaching", Napi::Function::New(env, ForbidDetaching));
  exports.Set("alias", Napi::Function::New(env, Alias));
  ExportNumeric(exports, "addressOf", [](const Napi::CallbackInfo &info) {
    return reinterpret_cast<uintptr_t>(SpanAt(info, 0).bytes);
  });
});

}  // namespace
}  // namespace hawser
