// The made-up sysfs tree of a host.
import { existsSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';

function write(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    const path = `${folder}/${name}`;
    mkdirSync(dirname(path), { recursive: true });
    // A rank may be reading it.
    writeFileSync(`${path}.new`, text === '' ? '' : `${text}\n`);
    renameSync(`${path}.new`, path);
  }
}

function link(path, target) {
  mkdirSync(dirname(path), { recursive: true });
  if (!existsSync(path)) symlinkSync(relative(dirname(path), target), path);
}

/** `nodes` has each NUMA node's list of CPUs, as in '0-3,8'. */
export function writeNodes(sysfs, nodes) {
  write(`${sysfs}/devices/system/node`, { online: nodes.length === 1 ? '0' : `0-${nodes.length - 1}` });
  for (const [node, cpulist] of nodes.entries()) {
    const distance = nodes.map((_, other) => (other === node ? 10 : 21)).join(' ');
    write(`${sysfs}/devices/system/node/node${node}`, { cpulist, distance });
  }
  mkdirSync(`${sysfs}/class/infiniband`, { recursive: true });
}

export function writePort(sysfs, nodes, port) {
  const pci = `${sysfs}/devices/${port.pci}`;
  const device = `${pci}/infiniband/${port.device}`;
  write(pci, { numa_node: port.numa, local_cpulist: nodes[port.numa] ?? nodes.join(',') });
  write(`${device}/ports/${port.number}`, {
    state: port.up ? '4: ACTIVE' : '1: DOWN',
    phys_state: port.up ? '5: LinkUp' : '2: Polling',
    link_layer: port.link === 'roce' ? 'Ethernet' : 'InfiniBand',
    lid: `0x${port.lid.toString(16)}`,
  });
  if (port.link === 'roce' && (port.trafficClass >= 0 || port.device.startsWith('mlx5_'))) {
    const text = port.trafficClass < 0 ? '' : `Global tclass=${port.trafficClass}`;
    write(device, { [`tc/${port.number}/traffic_class`]: text });
  }
  link(`${device}/device`, pci);
  link(`${sysfs}/class/infiniband/${port.device}`, device);
  link(`${sysfs}/bus/pci/devices/${basename(pci)}`, pci);
}
