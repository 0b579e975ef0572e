#include <sched.h>

#include "binding/arguments.h"
#include "binding/binding.h"

static const hawser::Module module("scheduler", [](Napi::Env, Napi::Object exports) {
  hawser::ExportNumeric(exports, "yieldCpu", [](const Napi::CallbackInfo &) { return sched_yield(); });
});
