import { once } from 'node:events';
import t from 'tap';
import { run, start } from '../support/run.js';
import { secret } from './support.js';

const example = (name, ...args) => ['--import', 'hawser/register', `examples/service/${name}.ts`, ...args];

t.test('the example service sorts for two clients at once', async (t) => {
  const server = start(process.execPath, example('server', '--port', '0'), { env: { SECRET: secret } });
  t.teardown(() => server.child.kill());
  const [port] = /\d+/.exec(await once(server.child.stdout, 'data'));
  const client = async (btl) => {
    const env = { SECRET: secret, HAWSER_BTL: btl };
    const result = await run(process.execPath, example('client', '--port', port), { env });
    t.match(result, { status: 0, stdout: `1000000 numbers came back sorted, by ${btl}\n` });
  };
  await Promise.all([client('sm'), client('tcp')]);
  t.equal(server.output.stderr, '');
});
