#include "binding/binding.h"

static Napi::Object Init(Napi::Env env, Napi::Object exports) {
  // Hooks run in reverse, so by then no flusher writes to them.
  hawser::CloseSocketsAtEnd(env);
  for (const auto &[name, init] : hawser::Module::All()) {
    Napi::Object module = Napi::Object::New(env);
    init(env, module);
    exports.Set(name, module);
  }
  return exports;
}

NODE_API_MODULE(hawser, Init)
