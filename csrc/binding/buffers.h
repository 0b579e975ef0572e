// Goes past Node-API to V8's own buffers. The calls used with this have the same symbols in every Node from
// 20 on.
#pragma once

#include <napi.h>
#include <v8-array-buffer.h>

#include <cstring>

namespace hawser {

using Buffer = v8::Local<v8::ArrayBuffer>;
static_assert(sizeof(Buffer) == sizeof(napi_value), "a napi_value is a V8 handle");

inline Napi::Value Wrap(Napi::Env env, Buffer buffer) {
  napi_value value = nullptr;
  std::memcpy(static_cast<void *>(&value), static_cast<void *>(&buffer), sizeof buffer);
  return {env, value};
}

inline Buffer Unwrap(Napi::Value wrapped) {
  if (!wrapped.IsArrayBuffer()) throw Napi::TypeError::New(wrapped.Env(), "expected an ArrayBuffer");
  napi_value value = wrapped;
  Buffer buffer;
  std::memcpy(static_cast<void *>(&buffer), static_cast<void *>(&value), sizeof buffer);
  return buffer;
}

}  // namespace hawser
