#include <sched.h>
#include <sys/resource.h>

#include "binding/arguments.h"
#include "binding/binding.h"

static long Preemptions() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

static const hawser::Module module("scheduler", [](Napi::Env, Napi::Object exports) {
  hawser::ExportNumeric(exports, "yieldCpu", [](const Napi::CallbackInfo &) { return sched_yield(); });
  hawser::ExportNumeric(exports, "preemptions", [](const Napi::CallbackInfo &) { return Preemptions(); });
});
