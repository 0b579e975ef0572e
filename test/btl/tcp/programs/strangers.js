// Scans, talks HTTP to and sits silent on a port, and ends when the listener has dropped every connection.
import { once } from 'node:events';
import { connect } from 'node:net';

const [host, port] = process.argv.slice(2);
const manners = [
  (socket) => socket.resetAndDestroy(),
  (socket) => socket.write('GET / HTTP/1.1\r\n\r\n'),
  () => {},
];
let bytesHeard = 0;
const closings = [];
for (let count = 0; count < 600; count++) {
  const socket = connect(Number(port), host).on('data', (bytes) => (bytesHeard += bytes.length));
  await once(socket, 'connect');
  closings.push(new Promise((resolve) => socket.on('error', () => {}).on('close', resolve)));
  manners[count % manners.length](socket);
}
await Promise.all(closings);
console.log(`${closings.length} closed, ${bytesHeard} bytes heard`);
