// How a rank breaks its own RDMA paths: on the model adapter, or in guest a of a soft-RoCE pair.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { setTimeout as sleep } from 'node:timers/promises';
import { fabric } from '../../btl/verbs/programs/common.js';

const shell = (script) => execSync(script, { encoding: 'utf8' });
const linkOf = (device) => device.replace('rxe', 'eth');

/** Silently loses a device's RDMA packets, or every device's. Gives the repair. */
export function cut(device) {
  if (fabric) {
    fabric.cut(device);
    return () => fabric.mend(device);
  }
  const match = device === undefined ? '' : `iifname ${linkOf(device)}`;
  shell(`nft 'add table inet cut; add chain inet cut input { type filter hook input priority 0; }
    add rule inet cut input ${match} udp dport 4791 drop'`);
  return () => shell('nft delete table inet cut');
}

/** In a guest, keeps what leaves by a device on the wire, after the first 1,400 bytes. Gives the function that delivers it. */
export function holdPackets(device) {
  const link = linkOf(device);
  const bucket = (rate) => `dev ${link} parent 1: tbf rate ${rate} burst 1400 limit 1000000`;
  const backlog = () => Number(/backlog (\d+)/.exec(shell(`tc -raw -s qdisc show dev ${link}`))[1]);
  // netem makes a queued packet independent of the queue pair that sent it.
  shell(`tc qdisc add dev ${link} root handle 1: netem delay 1ms && tc qdisc add ${bucket('8bit')}`);
  return async () => {
    assert(backlog() > 0, 'nothing was held');
    shell(`tc qdisc change ${bucket('1gbit')}`);
    // Only a new packet makes the queue run again.
    const socket = createSocket('udp4');
    for (; backlog() > 0; await sleep(10)) socket.send('.', 9, `10.77.${link.at(-1)}.2`);
    socket.close();
    shell(`tc qdisc del dev ${link} root`);
  };
}
