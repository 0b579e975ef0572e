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
  // Gives how many times another task ran meanwhile.
  hawser::ExportNumeric(exports, "yieldCpu", [](const Napi::CallbackInfo &) {
    const long before = Preemptions();
    sched_yield();
    return Preemptions() - before;
  });
});
