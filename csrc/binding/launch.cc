#include "launch/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "binding/arguments.h"
#include "binding/binding.h"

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

void Init(Napi::Env env, Napi::Object exports) {
  exports["unread"] = Napi::Function::New<Unread>(env);
  exports["isBlocking"] = Napi::Function::New<IsBlocking>(env);
  exports["duplicate"] = Napi::Function::New<Duplicate>(env);
  exports["peerPid"] = Napi::Function::New<PeerPid>(env);
  exports["pipe"] = Napi::Function::New<Pipe>(env);
  exports["getAffinity"] = Napi::Function::New<GetAffinity>(env);
  exports["setAffinity"] = Napi::Function::New<SetAffinity>(env);
}

const hawser::Module module("launch", Init);

}  // namespace
