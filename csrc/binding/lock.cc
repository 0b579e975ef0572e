#include <fcntl.h>

#include <cerrno>

#include "binding/arguments.h"
#include "binding/binding.h"

// Gives 0 or errno. A record lock, because some cluster file systems keep flock() to one host. It belongs to
// the open file, so it stays when the program opens and closes the same file for itself.
static int TryLock(const Napi::CallbackInfo &info) {
  struct flock whole = {};
  whole.l_type = F_WRLCK;
  return fcntl(hawser::IntAt(info, 0), F_OFD_SETLK, &whole) < 0 ? errno : 0;
}

static const hawser::Module module("lock", [](Napi::Env, Napi::Object exports) {
  hawser::ExportNumeric(exports, "tryLock", TryLock);
});
