import { bytes, onOrOff } from './setting.js';

export const recoverySettings = {
  recover: {
    help: 'log messages, and restart a rank that is killed',
    default: '0',
    parse: onOrOff,
  },
  checkpointDir: {
    argument: 'DIR',
    help: 'where checkpoints go; share it between hosts to survive the loss of one',
    parse: String,
  },
  logMemory: {
    argument: 'BYTES',
    help: "most memory for a rank's log of sent messages, past which it spills to disk",
    default: '128M',
    parse: bytes(0, 2 ** 40),
  },
};
