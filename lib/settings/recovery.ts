import { bytes, onOrOff } from './setting.js';

export const recoverySettings = {
  recover: {
    help: 'log messages, and restart a rank that is killed',
    default: '0',
    parse: onOrOff,
  },
  checkpointDir: {
    argument: 'DIR',
    help: 'where checkpoints go; checkpointJob, and surviving the loss of a host, need one that all hosts share',
    parse: String,
  },
  resume: {
    help: 'go on from what checkpointJob last saved in --checkpoint-dir, or start afresh if there is nothing',
    default: '0',
    parse: onOrOff,
  },
  logMemory: {
    argument: 'BYTES',
    help: "most memory for a rank's log of sent messages, past which it spills to disk",
    default: '128M',
    parse: bytes(0, 2 ** 40),
  },
};
