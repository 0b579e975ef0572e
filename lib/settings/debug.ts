import { onOrOff } from './setting.js';

export const debugSettings = {
  synchronousSends: {
    help: 'make every send wait for its receive and every collective for all ranks, so that a program that relies on buffering hangs at any size',
    default: '0',
    parse: onOrOff,
  },
  callSites: {
    help: "record where each call was made, so that hang reports and operations that nobody awaits name the program's line",
    default: '0',
    parse: onOrOff,
  },
  trace: {
    argument: 'FILE',
    help: 'write one timeline of the whole job, for Perfetto',
    parse: (text: string): string => text,
  },
  stats: {
    help: 'end with tables of traffic, counters and time spent waiting, by rank and rail',
    default: '0',
    parse: onOrOff,
  },
};
