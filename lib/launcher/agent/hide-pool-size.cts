// The launcher's flag is for this process alone: a Worker that was given it in `execArgv` would refuse to start.
process.execArgv = process.execArgv.filter((flag) => !flag.startsWith('--v8-pool-size='));
