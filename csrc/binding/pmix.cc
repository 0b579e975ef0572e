#include <cstdlib>
#include <memory>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "pmix/client.h"

namespace {

Napi::Value WhyUnavailable(const Napi::CallbackInfo &call) {
  const char *reason = hw_pmix_load();
  return reason == nullptr ? call.Env().Undefined() : Napi::String::New(call.Env(), reason);
}

#ifdef HAWSER_HAVE_PMIX

void Check(const Napi::CallbackInfo &call, const char *failure) {
  if (failure != nullptr) throw Napi::Error::New(call.Env(), failure);
}

using hawser::IntAt;
using hawser::StringAt;

Napi::Value Open(const Napi::CallbackInfo &call) {
  hw_pmix_job job;
  Check(call, hw_pmix_open(&job));
  Napi::Object result = Napi::Object::New(call.Env());
  result.Set("rank", job.rank);
  result.Set("size", job.size);
  result.Set("localSize", job.local_size);
  result.Set("eventFd", job.event_fd);
  return result;
}

void Close(const Napi::CallbackInfo &) { hw_pmix_close(); }

void Put(const Napi::CallbackInfo &call) {
  Check(call, hw_pmix_put(StringAt(call, 0).c_str(), StringAt(call, 1).c_str()));
}

void Fence(const Napi::CallbackInfo &call) { Check(call, hw_pmix_fence()); }

Napi::Value Get(const Napi::CallbackInfo &call) {
  char *text = nullptr;
  Check(call, hw_pmix_get(IntAt(call, 0), StringAt(call, 1).c_str(), &text));
  std::unique_ptr<char, decltype(&std::free)> owned(text, std::free);
  return Napi::String::New(call.Env(), text);
}

Napi::Value Host(const Napi::CallbackInfo &call) {
  return Napi::Number::New(call.Env(), static_cast<double>(hw_pmix_host(IntAt(call, 0))));
}

void AbortAtExit(const Napi::CallbackInfo &call) { hw_pmix_abort_at_exit(IntAt(call, 0)); }

Napi::Value Describe(const Napi::CallbackInfo &call) {
  return Napi::String::New(call.Env(), hw_pmix_describe(IntAt(call, 0)));
}

#endif

const hawser::Module module("pmix", [](Napi::Env env, Napi::Object exports) {
  exports.Set("whyUnavailable", Napi::Function::New<WhyUnavailable>(env));
#ifdef HAWSER_HAVE_PMIX
  exports.Set("FENCED", static_cast<int>(HW_PMIX_FENCED));
  exports.Set("SERVER_LOST", static_cast<int>(HW_PMIX_SERVER_LOST));
  exports.Set("open", Napi::Function::New<Open>(env));
  exports.Set("close", Napi::Function::New<Close>(env));
  exports.Set("put", Napi::Function::New<Put>(env));
  exports.Set("fence", Napi::Function::New<Fence>(env));
  exports.Set("get", Napi::Function::New<Get>(env));
  exports.Set("host", Napi::Function::New<Host>(env));
  exports.Set("abortAtExit", Napi::Function::New<AbortAtExit>(env));
  exports.Set("describe", Napi::Function::New<Describe>(env));
#endif
});

}  // namespace
