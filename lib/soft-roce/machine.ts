// What one guest is: its hardware, and how it sets itself up.
import { COMMAND_FILE, packagePath } from '../base/package.js';
import { SEARCH_PATH } from './host.js';

// Room for the largest RoCE packet, of 4,096 bytes: emulation costs by the packet.
const LINK_MTU = 4200;

const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
const qemuValue = (text: string): string => text.replaceAll(',', ',,');
const addressOf = (guest: number, link: number): string => `10.77.${link}.${guest + 1}`;

/**
 * The end of the guest's init. QEMU 7.2 can leave a CPU looping in code that another has just patched. The kernel patches
 * itself as modules load and when its random pool is ready, so a second CPU starts only after both.
 */
export function startScript(names: readonly string[], guest: number, writable: string | undefined): string {
  const alone = names.length === 1;
  const node = shellWord(process.execPath);
  const hosts = names.map((name, index) => `${addressOf(index, 0)} ${name}`).join('\n');
  const command = (name: string, file: string): string => `
    echo ${shellWord(`#!/bin/sh\nexec ${node} ${shellWord(file)} "$@"`)} > /merged/dev/bin/${name}
    chmod +x /merged/dev/bin/${name}`;
  const links = (alone ? [0] : [0, 1]).map(
    (link) => `
      ip address add ${addressOf(guest, link)}/24 dev eth${link}
      ip link set eth${link} mtu ${LINK_MTU} up
      inside rdma link add rxe${link} type rxe netdev eth${link}`,
  );
  return `
    inside() { chroot /merged /usr/bin/env PATH=${shellWord(SEARCH_PATH)} "$@"; }
    ${writable === undefined ? '' : `mount_host writable ${shellWord(`/merged${writable}`)} rw`}
    head -c 1 /merged/dev/random > /dev/null
    hostname ${names[guest]}
    echo ${shellWord(`127.0.0.1 localhost\n${hosts}`)} > /merged/etc/hosts
    mkdir /merged/dev/bin
    ${command('guest-rsh', packagePath('dist/lib/soft-roce/rsh.js'))}
    ${command('hawser', COMMAND_FILE)}
    echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
    ip link set lo up
    ${alone ? 'modprobe dummy numdummies=1; ip link set dummy0 name eth0' : 'modprobe virtio_net'}
    ${links.join('')}
    chmod 666 /merged/dev/infiniband/*
    ${alone ? 'echo 1 > /sys/devices/system/cpu/cpu1/online' : ''}
    ulimit -n 65536
    inside ${node} ${shellWord(packagePath('dist/lib/soft-roce/agent.js'))}`;
}

export function qemuArguments(
  image: string,
  folder: string,
  guest: number,
  count: number,
  writable: string | undefined,
): string[] {
  const share = (tag: string, path: string, readOnly: 'on' | 'off'): string[] => [
    '-virtfs',
    `local,path=${qemuValue(path)},mount_tag=${tag},security_model=none,multidevs=remap,readonly=${readOnly}`,
  ];
  const links = (count === 1 ? [] : [0, 1]).flatMap((link) => [
    '-netdev',
    `stream,id=link${link},server=${guest === 0 ? 'on' : 'off'},addr.type=unix,addr.path=link${link}`,
    '-device',
    `virtio-net-pci,netdev=link${link},mac=52:54:00:77:0${link}:0${guest + 1},romfile=`,
  ]);
  // With room for only one CPU, QEMU drops the guest's memory barriers. virtio can then miss a kick, and a link stops for good.
  const cpus = `${count === 1 ? 2 : 1},maxcpus=2`;
  return [
    // QEMU works SSE4.2's CRC out bit by bit, and without it Hawser uses a table. RDRAND fills the random pool at once.
    ...['-accel', 'tcg,thread=multi', '-cpu', 'Westmere,-sse4.2,+rdrand', '-smp', cpus, '-m', '2048'],
    ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', `${image}/kernel`, '-initrd', `${image}/initramfs`],
    ...[
      '-append',
      'console=ttyS0 quiet panic=-1 mitigations=off norandmaps cryptomgr.notests no_timer_check tsc=reliable maxcpus=1',
    ],
    ...share('host', '/', 'on'),
    ...share('setup', `${folder}/setup${guest}`, 'on'),
    ...(writable === undefined ? [] : share('writable', writable, 'off')),
    ...['-chardev', `socket,id=agent,path=agent${guest}`],
    ...['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=agent'],
    ...links,
  ];
}
