// Turns a test's description of a fabric into a list of ports, each with every option.
import assert from 'node:assert/strict';
import { DEFAULTS, PROFILES, QUIRKS } from './settings.js';

const PLACES = ['name', 'prefix', 'link', 'fabric', 'lid', 'gids', 'pkeys', 'interface', 'pci', 'numa'];

/** A count stands for that many with no options. */
const listOf = (given = 1) => (Array.isArray(given) ? given : Array.from({ length: given }, () => ({})));
const hex = (number) => number.toString(16).padStart(2, '0');

function hostsOf(hosts = 1) {
  if (typeof hosts !== 'number') return Object.entries(hosts);
  return listOf(hosts).map((host, i) => [hosts <= 26 ? String.fromCharCode(97 + i) : `h${i}`, host]);
}

function optionsOf({ profile = 'plain', quirks = [], ...options }, host, port) {
  assert(profile in PROFILES, `there is no profile ${profile}`);
  const sets = [...PROFILES[profile], ...quirks].map((quirk) => {
    const set = typeof quirk === 'string' ? QUIRKS[quirk] : quirk;
    assert(set, `there is no quirk ${quirk}`);
    return typeof set === 'function' ? set(host, port) : set;
  });
  for (const name of Object.keys(options)) {
    assert(name in DEFAULTS || PLACES.includes(name), `a port has no option ${name}`);
  }
  return Object.assign(
    { ...DEFAULTS, prefix: 'model', link: 'infiniband', fabric: 'fabric' },
    ...sets,
    options,
  );
}

/** The addresses are from the range for benchmarks, and no packet is ever sent to them. */
function defaultGids(link, index, host, place) {
  const linkLocal = `fe80::200:0:0:${(index + 1).toString(16)}`;
  if (link === 'infiniband') return [{ address: linkLocal, type: 'infiniband' }];
  const addresses = [linkLocal, `198.18.${place}.${host + 1}`];
  return addresses.flatMap((address) => ['v1', 'v2'].map((type) => ({ address, type })));
}

export function portsOf({ hosts, ...common }) {
  const all = [];
  for (const [h, [host, hostOptions]] of hostsOf(hosts).entries()) {
    const { devices, ...ofHost } = { ...common, ...hostOptions };
    const first = all.length;
    for (const [d, deviceOptions] of listOf(devices).entries()) {
      const { ports, ...ofDevice } = { ...ofHost, ...deviceOptions };
      for (const [p, portOptions] of listOf(ports).entries()) {
        const [index, place] = [all.length, all.length - first];
        const { name, prefix, ...options } = optionsOf({ ...ofDevice, ...portOptions }, h, place);
        const roce = options.link === 'roce';
        all.push({
          // Each fabric's subnet manager counts from the start.
          lid: roce ? 0 : 1 + all.filter(({ fabric }) => fabric === options.fabric).length,
          gids: defaultGids(options.link, index, h, place),
          pkeys: [0xffff],
          interface: 'lo',
          pci: `pci0000:00/0000:00:${hex(d + 1)}.0/0000:${hex(d + 1)}:00.0`,
          numa: 0,
          ...options,
          index,
          host,
          device: name ?? `${prefix}${d}`,
          number: p + 1,
        });
      }
    }
  }
  return all;
}
