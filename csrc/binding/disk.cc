#include "disk/disk.h"

#include <map>
#include <memory>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {
namespace {

using Info = const Napi::CallbackInfo &;

// The caller keeps the arrays in place until it has finished.
struct Job : hw_disk_job {
  explicit Job(Info info) : hw_disk_job{}, own_path(StringAt(info, 3)), own_new_path(StringAt(info, 4)) {
    const Span span = SpanAt(info, 5);
    op = static_cast<hw_disk_op>(IntAt(info, 0));
    fd = IntAt(info, 1);
    number = info[2].As<Napi::Number>().Int64Value();
    path = own_path.c_str();
    new_path = own_new_path.c_str();
    bytes = span.bytes;
    length = span.length;
    layout = info[8].IsUndefined() ? nullptr : StructAt<double>(info, 8);
  }

  const std::string own_path, own_new_path;
};

const Module disk("disk", [](Napi::Env env, Napi::Object exports) {
  // By descriptor. A JavaScript thread waits for its jobs before it frees the memory that they use.
  auto *started = new std::map<int, std::unique_ptr<Job>>;
  env.AddCleanupHook([started] {
    for (auto &[fd, job] : *started) hw_disk_finish(job.get());
    delete started;
  });

  ExportNumeric(exports, "run", [](Info info) {
    const Job job(info);
    return hw_disk_run(&job);
  });
  ExportNumeric(exports, "start", [started](Info info) {
    auto job = std::make_unique<Job>(info);
    const int fd = hw_disk_start(job.get());
    if (fd >= 0) started->emplace(fd, std::move(job));
    return fd;
  });
  ExportNumeric(exports, "finish", [started](Info info) {
    const auto entry = started->extract(IntAt(info, 0));
    if (entry.empty()) throw Napi::RangeError::New(info.Env(), "no such job");
    return hw_disk_finish(entry.mapped().get());
  });
});

}  // namespace
}  // namespace hawser
