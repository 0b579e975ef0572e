// A board goes to JavaScript as its address.
#include "board/board.h"

#include "binding/arguments.h"
#include "binding/binding.h"

namespace hawser {
namespace {

using Info = const Napi::CallbackInfo &;

board *BoardAt(Info info) { return PointerAt<board>(info, 0); }

double Attach(Info info) {
  board *attached = nullptr;
  const int error = board_attach(IntAt(info, 0), IntAt(info, 1), IntAt(info, 2),
                                 info[3].As<Napi::Number>().Int64Value(), &attached);
  return error < 0 ? error : static_cast<double>(reinterpret_cast<uintptr_t>(attached));
}

// It takes no argument and gives no result, since each would show in every short collective.
napi_value Run(napi_env env, napi_callback_info info) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  board_run(reinterpret_cast<board_round *>(static_cast<int64_t>(*DataOf<double>(env, info))));
  return nullptr;
}

const Module module("board", [](Napi::Env env, Napi::Object exports) {
  auto running = Napi::Float64Array::New(env, 1);
  Napi::Persistent(running).SuppressDestruct();
  exports.Set("running", running);
  ExportWithData(exports, "run", Run, running.Data());
  ExportNumeric(exports, "create", [](Info info) { return board_create(IntAt(info, 0)); });
  ExportNumeric(exports, "attach", Attach);
  ExportNumeric(exports, "nextSleeper", [](Info info) { return board_next_sleeper(BoardAt(info)); });
  ExportNumeric(exports, "leftUnread",
                [](Info info) { return board_left_unread(BoardAt(info), IntAt(info, 1)); });
  ExportNumeric(exports, "awaits",
                [](Info info) { return board_awaits(StructAt<board_round>(info, 0), IntAt(info, 1)); });
  ExportNumeric(exports, "peek", [](Info info) {
    return board_peek(BoardAt(info), IntAt(info, 1), StructAt<board_label>(info, 2));
  });
  auto exportVoid = [&](const char *name, void (*function)(Info)) {
    exports.Set(name, Napi::Function::New(env, function, name));
  };
  exportVoid("leave", [](Info info) { board_leave(BoardAt(info)); });
  exportVoid("detach", [](Info info) { board_detach(BoardAt(info)); });
  exportVoid("arm", [](Info info) { board_arm(StructAt<board_round>(info, 0)); });
  exportVoid("disarm", [](Info info) { board_disarm(BoardAt(info)); });
  exportVoid("drop", [](Info info) { board_drop(BoardAt(info), IntAt(info, 1)); });
});

}  // namespace
}  // namespace hawser
