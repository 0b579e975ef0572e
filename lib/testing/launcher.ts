// The `hawser` command, for as long as its caller lives. The kernel closes descriptor 3 however that ends.
import { Socket } from 'node:net';

new Socket({ fd: 3 })
  .on('error', () => {})
  // The reaper then ends the ranks and removes the job's files.
  .on('close', () => process.kill(process.pid, 'SIGKILL'))
  .resume()
  .unref();
await import('../cli/main.js');
