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

}  // namespace hawser
