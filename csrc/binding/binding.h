// Only this folder knows Node-API: one thin file for each C module.
#pragma once

#include <napi.h>

#include <map>
#include <string>

namespace hawser {

using ModuleInit = void (*)(Napi::Env env, Napi::Object exports);

// Defining one of these at file scope exports the module as `addon[name]`.
struct Module {
  Module(const char *name, ModuleInit init) { All()[name] = init; }

  static std::map<std::string, ModuleInit> &All() {
    static std::map<std::string, ModuleInit> modules;
    return modules;
  }
};

// A Worker that is terminated runs no more JavaScript, and its peers must still find its sockets closed.
void CloseSocketsAtEnd(Napi::Env env);
// For a socket that is about to be closed. Returns `fd`.
int Disown(int fd);

}  // namespace hawser
