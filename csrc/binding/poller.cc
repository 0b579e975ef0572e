#include "core/poller.h"

#include <uv.h>

#include "binding/arguments.h"
#include "binding/binding.h"
#include "core/sockets.h"

namespace hawser {
namespace {

using Info = const Napi::CallbackInfo &;

// Owns an epoll descriptor and its place in the event loop. It is closed once, by the program or by the end
// of its thread, and deletes itself when libuv has let go.
class LoopWatch {
 public:
  LoopWatch(Napi::Env env, int fd, Napi::Function wake)
      : fd_(fd), wake_(Napi::Persistent(wake)), context_(env, "hawser.poller") {
    uv_loop_t *loop = nullptr;
    napi_get_uv_event_loop(env, &loop);
    int status = uv_poll_init(loop, &poll_, fd);
    if (status < 0) throw Napi::Error::New(env, uv_strerror(status));
    poll_.data = this;
    KeepAlive(false);
    auto close = [](napi_async_cleanup_hook_handle, void *self) { static_cast<LoopWatch *>(self)->Close(); };
    napi_add_async_cleanup_hook(env, close, this, &hook_);
  }

  void Start() {
    uv_poll_start(&poll_, UV_READABLE,
                  [](uv_poll_t *poll, int, int) { static_cast<LoopWatch *>(poll->data)->Wake(); });
  }

  void KeepAlive(bool wanted) { (wanted ? uv_ref : uv_unref)(Handle()); }

  void Close() {
    if (uv_is_closing(Handle())) return;
    uv_close(Handle(), [](uv_handle_t *handle) {
      auto *self = static_cast<LoopWatch *>(handle->data);
      napi_async_cleanup_hook_handle hook = self->hook_;
      hw_close(self->fd_);
      delete self;
      napi_remove_async_cleanup_hook(hook);
    });
  }

 private:
  uv_handle_t *Handle() { return reinterpret_cast<uv_handle_t *>(&poll_); }

  // Plain Node-API, since the wrapper would throw into libuv when a Worker is being terminated.
  void Wake() {
    Napi::Env env = wake_.Env();
    Napi::HandleScope scope(env);
    napi_value result = nullptr, error = nullptr;
    if (napi_make_callback(env, context_, env.Global(), wake_.Value(), 0, nullptr, &result) == napi_ok)
      return;
    if (!env.IsExceptionPending()) return;
    napi_get_and_clear_last_exception(env, &error);
    napi_fatal_exception(env, error);
  }

  int fd_;
  Napi::FunctionReference wake_;
  Napi::AsyncContext context_;
  uv_poll_t poll_{};
  napi_async_cleanup_hook_handle hook_ = nullptr;
};

LoopWatch *WatchOf(Info info) { return info[0].As<Napi::External<LoopWatch>>().Data(); }

Napi::Value Adopt(Info info) {
  auto *watch = new LoopWatch(info.Env(), IntAt(info, 0), info[1].As<Napi::Function>());
  return Napi::External<LoopWatch>::New(info.Env(), watch);
}

int Wait(Info info) {
  return hw_poller_wait(IntAt(info, 0), StructAt<hw_ready>(info, 1, HW_POLLER_BATCH),
                        info[2].As<Napi::Number>());
}

const Module poller("poller", [](Napi::Env env, Napi::Object exports) {
  exports.Set("batch", HW_POLLER_BATCH);
  ExportNumeric(exports, "open", [](Info) { return hw_poller_open(); });
  ExportNumeric(exports, "watch", [](Info info) {
    return hw_poller_watch(IntAt(info, 0), IntAt(info, 1), IntAt(info, 2), IntAt(info, 3));
  });
  ExportNumeric(exports, "unwatch",
                [](Info info) { return hw_poller_unwatch(IntAt(info, 0), IntAt(info, 1)); });
  ExportNumeric(exports, "wait", Wait);
  exports.Set("adopt", Napi::Function::New(env, Adopt));
  exports.Set("start", Napi::Function::New(env, [](Info info) { WatchOf(info)->Start(); }));
  exports.Set("keepAlive",
              Napi::Function::New(env, [](Info info) { WatchOf(info)->KeepAlive(info[1].ToBoolean()); }));
  exports.Set("close", Napi::Function::New(env, [](Info info) { WatchOf(info)->Close(); }));
});

}  // namespace
}  // namespace hawser
