#include "sm/sm.h"

#include <cerrno>

#include "binding/arguments.h"
#include "binding/binding.h"

namespace {

using hawser::ExportNumeric;
using hawser::IntAt;
using hawser::SpanAt;
using Info = const Napi::CallbackInfo &;

size_t SizeAt(Info info, size_t index) { return Napi::Number(info.Env(), info[index]).Int64Value(); }

// The collector unmaps it, so no view can outlive the memory.
Napi::Value MapSegment(Info info) {
  void *base = nullptr;
  size_t size = SizeAt(info, 1);
  int error = sm_segment_map(IntAt(info, 0), size, &base);
  if (error < 0) return Napi::Number::New(info.Env(), error);
  return Napi::ArrayBuffer::New(info.Env(), base, size,
                                [size](Napi::Env, void *data) { sm_segment_unmap(data, size); });
}

Napi::Value Peer(Info info) {
  pid_t pid = 0;
  uid_t uid = -1;
  sm_channel_peer(IntAt(info, 0), &pid, &uid);
  Napi::Object peer = Napi::Object::New(info.Env());
  peer.Set("pid", pid);
  peer.Set("uid", uid);
  return peer;
}

Napi::Value Peek(Info info) {
  hawser::Span into = SpanAt(info, 1);
  int passed = -EBADF;
  Napi::Object offer = Napi::Object::New(info.Env());
  offer.Set("count", sm_channel_peek(IntAt(info, 0), into.bytes, into.length, &passed));
  offer.Set("passed", passed);
  return offer;
}

int Offer(Info info) {
  hawser::Span hello = SpanAt(info, 1);
  return sm_channel_offer(IntAt(info, 0), hello.bytes, hello.length, IntAt(info, 4));
}

int Copy(Info info) {
  hawser::Span local = SpanAt(info, 3);
  return sm_copy(IntAt(info, 0), SizeAt(info, 1), SizeAt(info, 2), local.bytes, local.length,
                 info[6].As<Napi::Boolean>());
}

void Init(Napi::Env env, Napi::Object exports) {
  exports.Set("mapSegment", Napi::Function::New<MapSegment>(env));
  exports.Set("peer", Napi::Function::New<Peer>(env));
  exports.Set("peek", Napi::Function::New<Peek>(env));
  ExportNumeric(exports, "createSegment", [](Info info) { return sm_segment_create(SizeAt(info, 0)); });
  ExportNumeric(exports, "offer", Offer);
  ExportNumeric(exports, "refuse", [](Info info) { return sm_channel_refuse(IntAt(info, 0)); });
  ExportNumeric(exports, "witness", [](Info) { return sm_copy_witness(); });
  ExportNumeric(exports, "copy", Copy);
  ExportNumeric(exports, "allowCopies", [](Info info) { return sm_copy_allow(IntAt(info, 0)); });
}

const hawser::Module kModule("sm", Init);

}  // namespace
