// Test hosts, and the faults that can be put on their links.
import { startHosts, whyNoHosts } from '../../ci/netns/rig.js';
import { cli, skipUnless, start } from './run.js';

export function skipHosts() {
  const obstacle = whyNoHosts();
  return skipUnless(obstacle === undefined, obstacle);
}

class TestHost {
  #host;

  constructor(host) {
    this.#host = host;
    this.name = host.name;
  }

  /** As in run.js. Process ids are the machine's own, so `process.kill` reaches any host. */
  start(command, args, options) {
    const [file, ...words] = this.#host.command(command, ...args);
    return start(file, words, options);
  }

  run(command, args, options) {
    return this.start(command, args, options).finished;
  }

  shell(commands) {
    return this.#host.shell(commands);
  }

  /** Kills every process here. `rsh` fails from then on. */
  lose() {
    return this.#host.stop();
  }

  /** Applies an nftables rule to what comes in on a link. The rule should have a `counter`. */
  filter(link, rule) {
    const chain = `chain input { type filter hook input priority 0; iifname net${link} ${rule}; }`;
    return this.shell(`nft 'table inet net${link} { ${chain}; }'`);
  }

  /** Drops all that comes in on a link, and tells nobody. */
  cut(link) {
    return this.filter(link, 'counter drop');
  }

  /** Overwrites a byte in some of the long packets that come in. On veth, TCP does not notice. */
  damage(link, perThousand = 5) {
    const some = `numgen random mod 1000 < ${perThousand}`;
    return this.filter(link, `meta l4proto tcp meta length > 1000 ${some} counter @th,6400,8 set 0xa5`);
  }

  /** Removes a link's filters, and gives the number of packets that they hit. */
  async repair(link) {
    const rules = await this.shell(`nft list table inet net${link}; nft delete table inet net${link}`);
    return [...rules.matchAll(/packets (\d+)/g)].reduce((sum, [, packets]) => sum + Number(packets), 0);
  }

  /** Limits what goes out on a link to a rate such as 100mbit. */
  limit(link, rate) {
    return this.shell(`tc qdisc replace dev net${link} root tbf rate ${rate} burst 256k latency 20ms`);
  }

  async bytesReceived(link) {
    const [{ stats64 }] = JSON.parse(await this.shell(`ip -json -statistics link show net${link}`));
    return stats64.rx.bytes;
  }
}

/** Takes the options of `startHosts`, and gives each host by its name. All is removed at the test's teardown. */
export async function testHosts(t, options) {
  const { hosts, hub, rsh, stop } = await startHosts(options);
  t.teardown(stop);
  const named = Object.values(hosts).map((host) => new TestHost(host));
  return {
    ...Object.fromEntries(named.map((host) => [host.name, host])),
    hub: new TestHost(hub),
    rsh,
    /** Plugs in or pulls out a host's cable, at the hub's end. */
    async setCarrier(name, link, present) {
      const [{ link_index: index }] = JSON.parse(await hosts[name].shell(`ip -json link show net${link}`));
      const { ifname } = JSON.parse(await hub.shell('ip -json link')).find(
        ({ ifindex }) => ifindex === index,
      );
      await hub.shell(`ip link set ${ifname} ${present ? 'up' : 'down'}`);
      // The kernel may take a second to mark the interface.
      await hosts[name].shell(
        `while ${present ? '' : '!'} ip link show net${link} | grep -q NO-CARRIER; do sleep 0.02; done`,
      );
    },
    /** Starts `hawser run --rsh ...` with `args`. The launcher sits on the hub, so no host is its own. */
    launch(args, startOptions) {
      return this.hub.start(process.execPath, [cli, 'run', '--rsh', rsh, ...args], startOptions);
    },
  };
}
