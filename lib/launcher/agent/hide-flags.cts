// The launcher's flags are for this process alone. A Worker that was given the pool size in `execArgv` would refuse to
// start, and a forked child would wait for a debugger of its own.
process.execArgv = process.execArgv.filter((flag) => !/^--(v8-pool-size|inspect-brk)=/.test(flag));
