#include "pmi/pmi.h"

#include <cstring>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace {

using hawser::IntAt;
using hawser::StringAt;

Napi::Value Adopt(const Napi::CallbackInfo &call) {
  return Napi::Boolean::New(call.Env(), hw_pmi_adopt(IntAt(call, 0)));
}

void Send(const Napi::CallbackInfo &call) {
  int error = hw_pmi_send(IntAt(call, 0), StringAt(call, 1).c_str());
  if (error != 0) throw Napi::Error::New(call.Env(), std::strerror(error));
}

void SendAtExit(const Napi::CallbackInfo &call) {
  hw_pmi_send_at_exit(IntAt(call, 0), StringAt(call, 1).c_str());
}

const hawser::Module module("pmi", [](Napi::Env env, Napi::Object exports) {
  exports.Set("adopt", Napi::Function::New<Adopt>(env));
  exports.Set("send", Napi::Function::New<Send>(env));
  exports.Set("sendAtExit", Napi::Function::New<SendAtExit>(env));
});

}  // namespace
