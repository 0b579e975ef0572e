#include "launch/launch.h"

#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "launch/signals.h"

namespace {

int Check(const Napi::CallbackInfo &info, int result, const char *call) {
  if (result < 0) throw Napi::Error::New(info.Env(), std::string(call) + ": " + std::strerror(errno));
  return result;
}

Napi::Value ToArray(Napi::Env env, const int *values, int count) {
  auto array = Napi::Array::New(env, count);
  for (int i = 0; i < count; i++) array.Set(i, values[i]);
  return array;
}

Napi::Value Unread(const Napi::CallbackInfo &info) {
  return Napi::Number::New(info.Env(), Check(info, hw_launch_unread(hawser::IntAt(info, 0)), "ioctl"));
}

Napi::Value IsBlocking(const Napi::CallbackInfo &info) {
  int flags = fcntl(hawser::IntAt(info, 0), F_GETFL);
  return Napi::Boolean::New(info.Env(), flags < 0 || (flags & O_NONBLOCK) == 0);
}

Napi::Value Duplicate(const Napi::CallbackInfo &info) {
  return Napi::Number::New(info.Env(), Check(info, fcntl(hawser::IntAt(info, 0), F_DUPFD_CLOEXEC, 3), "dup"));
}

Napi::Value PeerPid(const Napi::CallbackInfo &info) {
  return Napi::Number::New(info.Env(), Check(info, hw_launch_peer_pid(hawser::IntAt(info, 0)), "getsockopt"));
}

Napi::Value Pipe(const Napi::CallbackInfo &info) {
  int ends[2];
  Check(info, pipe2(ends, O_CLOEXEC), "pipe");
  return ToArray(info.Env(), ends, 2);
}

Napi::Value GetAffinity(const Napi::CallbackInfo &info) {
  std::vector<int> cpus(HW_LAUNCH_MAX_CPUS);
  int count = Check(info, hw_launch_get_affinity(cpus.data(), cpus.size()), "sched_getaffinity");
  return ToArray(info.Env(), cpus.data(), count);
}

void SetAffinity(const Napi::CallbackInfo &info) {
  auto array = info[0].As<Napi::Array>();
  std::vector<int> cpus;
  for (uint32_t i = 0; i < array.Length(); i++) cpus.push_back(array.Get(i).As<Napi::Number>().Int32Value());
  Check(info, hw_launch_set_affinity(cpus.data(), cpus.size()), "sched_setaffinity");
}

// libuv puts back the default action when a signal's last handle closes. This one never does, so the signal
// is noted whatever becomes of the program's listeners, and while Node shuts down. A Worker gets no signals.
void NoteSignal(const Napi::CallbackInfo &info) {
  uv_loop_t *loop = nullptr;
  napi_get_uv_event_loop(info.Env(), &loop);
  if (loop != uv_default_loop()) return;
  int number = hawser::IntAt(info, 0);
  auto *handle = new uv_signal_t;
  auto ignore = [](uv_signal_t *, int) {};
  int status = uv_signal_init(loop, handle);
  if (status == 0) status = uv_signal_start(handle, ignore, number);
  if (status < 0) throw Napi::Error::New(info.Env(), uv_strerror(status));
  uv_unref(reinterpret_cast<uv_handle_t *>(handle));
  Check(info, hw_signal_note(number), "sigaction");
}

Napi::Value SignalNoted(const Napi::CallbackInfo &info) {
  return Napi::Boolean::New(info.Env(), hw_signal_noted());
}

void ExitAtOnce(const Napi::CallbackInfo &info) { _exit(hawser::IntAt(info, 0)); }

void Init(Napi::Env env, Napi::Object exports) {
  exports["unread"] = Napi::Function::New<Unread>(env);
  exports["isBlocking"] = Napi::Function::New<IsBlocking>(env);
  exports["duplicate"] = Napi::Function::New<Duplicate>(env);
  exports["peerPid"] = Napi::Function::New<PeerPid>(env);
  exports["pipe"] = Napi::Function::New<Pipe>(env);
  exports["getAffinity"] = Napi::Function::New<GetAffinity>(env);
  exports["setAffinity"] = Napi::Function::New<SetAffinity>(env);
  exports["noteSignal"] = Napi::Function::New<NoteSignal>(env);
  exports["signalNoted"] = Napi::Function::New<SignalNoted>(env);
  exports["exitAtOnce"] = Napi::Function::New<ExitAtOnce>(env);
}

const hawser::Module module("launch", Init);

}  // namespace
