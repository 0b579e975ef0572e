{
  "targets": [
    {
      "target_name": "hawser",
      "sources": ["<!@(node csrc/configure.cjs sources)"],
      "defines": ["_GNU_SOURCE", "NAPI_VERSION=8", "NAPI_CPP_EXCEPTIONS", "<!@(node csrc/configure.cjs defines)"],
      "include_dirs": ["csrc", "<!(node -p \"require('node-addon-api').include_dir\")", "<!@(node csrc/configure.cjs includes)"],
      "cflags": ["-O3", "-Wall", "-Wextra", "-fvisibility=hidden"],
      "cflags_c": ["-std=c11"],
      "cflags_cc!": ["-fno-exceptions"],
      # The collector may call into the addon after the Worker that loaded it has ended.
      "ldflags": ["-Wl,-z,nodelete"],
      "libraries": ["-ldl"]
    },
    {
      "target_name": "hawser-exec",
      "type": "executable",
      "sources": ["csrc/exec/main.c"],
      "defines": ["_GNU_SOURCE"],
      "cflags": ["-Wall", "-Wextra"],
      "cflags_c": ["-std=c11"],
      "ldflags": ["-Wl,--as-needed"]
    }
  ]
}
