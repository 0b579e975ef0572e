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

template <typename T>
v8::Local<T> LocalOf(napi_value value) {
  v8::Local<T> local;
  std::memcpy(static_cast<void *>(&local), static_cast<void *>(&value), sizeof local);
  return local;
}

inline Buffer Unwrap(Napi::Value wrapped) {
  if (!wrapped.IsArrayBuffer()) throw Napi::TypeError::New(wrapped.Env(), "expected an ArrayBuffer");
  return LocalOf<v8::ArrayBuffer>(wrapped);
}

inline Buffer BufferOfView(Napi::Value wrapped) {
  if (!wrapped.IsTypedArray()) throw Napi::TypeError::New(wrapped.Env(), "expected a typed array");
  return LocalOf<v8::ArrayBufferView>(wrapped)->Buffer();
}

}  // namespace hawser
