// Stands in for ssh inside a guest: `guest-rsh HOST COMMAND...`. It uses neither link, so it outlives their faults.
import { connect } from 'node:net';
import { hostname } from 'node:os';
import { AGENT_SOCKET, type Body, forward, listen, post } from './channel.js';

const [to, ...words] = process.argv.slice(2);
if (!process.env.SOFT_ROCE_HOSTS?.split(',').includes(to)) {
  console.error(`guest-rsh: there is no guest "${to}"`);
  process.exit(255);
}
const agent = connect(AGENT_SOCKET);
const send = (message: Body): void => post(agent, { ...message, to, id: `${hostname()}:${process.pid}` });
const { PATH, HOME, SOFT_ROCE_HOSTS } = process.env;
const argv = ['/bin/sh', '-c', words.join(' ')];
send({ type: 'start', from: hostname(), argv, cwd: '/', env: { PATH, HOME, SOFT_ROCE_HOSTS } });
forward(process.stdin, 'stdin', send);
listen(agent, (message) => {
  if ((message.type === 'stdout' || message.type === 'stderr') && message.data !== undefined)
    process[message.type].write(Buffer.from(message.data, 'base64'));
  if (message.type !== 'exit') return;
  process.exitCode = message.status;
  process.stdin.destroy();
  agent.destroy();
});
