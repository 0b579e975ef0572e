import { onOrOff } from './setting.js';

export const debugSettings = {
  synchronousSends: {
    help: 'make every send wait for its receive, so that a program that relies on buffering hangs at any size',
    default: '0',
    parse: onOrOff,
  },
};
