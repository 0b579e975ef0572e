#include <fcntl.h>

#include "binding/arguments.h"
#include "binding/binding.h"

// Has the disk begin on a file's dirty pages. It waits for none, so any error is still there for fsync() to
// report.
static int Start(const Napi::CallbackInfo &info) {
  return sync_file_range(hawser::IntAt(info, 0), 0, 0, SYNC_FILE_RANGE_WRITE);
}

static const hawser::Module module("writeback", [](Napi::Env, Napi::Object exports) {
  hawser::ExportNumeric(exports, "start", Start);
});
