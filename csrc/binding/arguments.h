// Checked access to a call's arguments, with the fewest Node-API calls, for functions on hot paths.
#pragma once

#include <napi.h>

#include <cstdint>
#include <string>

namespace hawser {

struct Span {
  uint8_t *bytes;
  size_t length;
};

inline int32_t IntAt(const Napi::CallbackInfo &info, size_t index) {
  return Napi::Number(info.Env(), info[index]).Int32Value();
}

inline std::string StringAt(const Napi::CallbackInfo &info, size_t index) {
  return Napi::String(info.Env(), info[index]).Utf8Value();
}

// An address that JavaScript was given, and vouches for.
template <typename Target>
Target *PointerAt(const Napi::CallbackInfo &info, size_t index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Target *>(Napi::Number(info.Env(), info[index]).Int64Value());
}

// Three arguments: a typed array of any kind, then an offset and a length in bytes.
inline Span SpanAt(const Napi::CallbackInfo &info, size_t index) {
  napi_env env = info.Env();
  void *data = nullptr;
  size_t size = 0;
  int64_t offset = 0, length = 0;
  if (napi_get_buffer_info(env, info[index], &data, &size) != napi_ok ||
      napi_get_value_int64(env, info[index + 1], &offset) != napi_ok ||
      napi_get_value_int64(env, info[index + 2], &length) != napi_ok) {
    throw Napi::TypeError::New(env, "expected a typed array, an offset and a length");
  }
  if (length == 0) return {nullptr, 0};
  if (static_cast<uint64_t>(offset) > size || static_cast<uint64_t>(length) > size - offset) {
    throw Napi::RangeError::New(env, "the range lies outside its array");
  }
  return {static_cast<uint8_t *>(data) + offset, static_cast<size_t>(length)};
}

// A typed array that C uses as `count` structs.
template <typename Struct>
Struct *StructAt(const Napi::CallbackInfo &info, size_t index, size_t count = 1) {
  void *data = nullptr;
  size_t size = 0;
  if (napi_get_buffer_info(info.Env(), info[index], &data, &size) != napi_ok ||
      size < count * sizeof(Struct)) {
    throw Napi::TypeError::New(info.Env(), "expected a longer typed array");
  }
  return static_cast<Struct *>(data);
}

// Exports a function of the call's arguments that returns a number.
template <typename Function>
void ExportNumeric(Napi::Object exports, const char *name, Function function) {
  auto call = [function](const Napi::CallbackInfo &info) -> Napi::Value {
    return Napi::Number::New(info.Env(), static_cast<double>(function(info)));
  };
  exports.Set(name, Napi::Function::New(exports.Env(), call, name));
}

// Exports a function that finds its arguments in memory shared with JavaScript, which is the cheapest call.
inline void ExportWithData(Napi::Object exports, const char *name, napi_callback callback, void *data) {
  napi_value function = nullptr;
  napi_create_function(exports.Env(), name, NAPI_AUTO_LENGTH, callback, data, &function);
  exports.Set(name, function);
}

template <typename T>
T *DataOf(napi_env env, napi_callback_info info) {
  void *data = nullptr;
  napi_get_cb_info(env, info, nullptr, nullptr, nullptr, &data);
  return static_cast<T *>(data);
}

}  // namespace hawser
