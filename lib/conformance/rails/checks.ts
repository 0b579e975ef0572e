import { frameChecks } from './frames.js';
import { peerChecks } from './peers.js';
import { rdmaChecks } from './rdma.js';
import type { RailCheck } from './rig.js';

export const railChecks: Record<string, RailCheck> = { ...peerChecks, ...frameChecks, ...rdmaChecks };
