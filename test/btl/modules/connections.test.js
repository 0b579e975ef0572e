// A module on a connection.
import t from 'tap';
import { run } from '../../support/run.js';
import { project, variant } from './project.js';

const cwd = project(t, {
  'unix.js': variant(),
  'guarded.js': variant(
    ['version: 1,', 'version: 1, guarded: true,'],
    ['this.sink = sink;', 'this.sink = sink; console.log(`guarded: ${this.context.guarded}`);'],
  ),
  'call.js': `
    import { connect, listen, stats } from 'hawser';
    const secret = 'long enough for a secret';
    const listener = await listen({ secret });
    const echo = (async () => {
      for await (const comm of listener) return comm.sendValue((await comm.recvValue()).value, 1);
    })();
    const comm = await connect({ secret, host: '127.0.0.1', port: listener.port });
    await comm.sendValue(new Uint8Array(100_000).fill(7), 0);
    const { value } = await comm.recvValue();
    await echo;
    const used = stats(comm).rails.filter(({ bytesSent }) => bytesSent >= value.length);
    console.log(value.at(-1), 'by', used.map(({ btl }) => btl).join());
    process.exit();
  `,
});
const call = (btl) => run(process.execPath, ['call.js'], { cwd, env: { HAWSER_BTL: btl } });

t.test('one that says it is guarded carries it', async (t) => {
  t.match(await call('./guarded.js,tcp'), { status: 0, stdout: 'guarded: true\nguarded: true\n7 by unix\n' });
});

t.test('any other is passed over, or refused if it is all there is', async (t) => {
  t.match(await call('./unix.js,tcp'), { status: 0, stdout: '7 by tcp\n' });
  t.match(await call('./unix.js'), { status: 1, stderr: 'transport unix serves no connection' });
});
